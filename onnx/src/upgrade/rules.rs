//! What each op meant in older opsets, and the ops that are spelled out.

use super::Upgrader;
use crate::error::{Error, Result};
use crate::graph::Attribute::{self, Float, Floats, Int, Ints, Text};
use crate::graph::{Id, NEWEST_OPSET, Node};
use crate::tensor::{Elem, Number, Tensor};

const BROADCASTING: [&str; 12] =
    ["Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less", "Gemm"];
const TRANSFORM: &str = "coordinate_transformation_mode";

pub(super) fn required(node: &Node, position: usize) -> Result<Id> {
    node.input(position).ok_or_else(|| Error::new(format_args!("input {position} of {} is missing", node.op)))
}

fn set_input(node: &mut Node, position: usize, value: Id) {
    node.inputs.resize(node.inputs.len().max(position + 1), None);
    node.inputs[position] = Some(value);
}

impl Upgrader<'_> {
    pub(super) fn node(&mut self, mut node: Node) -> Result<()> {
        node.take("consumed_inputs");
        let (op, version) = (node.op.clone(), node.version);
        match (&*op, version) {
            (_, ..1) => return self.keep(node),
            _ if version > NEWEST_OPSET => return self.keep(node),
            ("Constant", _) => {
                if let (Some(id), Some(Attribute::Tensor(tensor))) = (node.output(0), node.attribute("value")) {
                    self.constants.insert(id, tensor.clone());
                }
            }
            ("ReduceSum", ..13) | ("Squeeze" | "Unsqueeze", ..13) => self.make_inputs(&mut node, &["axes"]),
            ("ReduceSum", 13..) => {}
            (_, ..18) if op.starts_with("Reduce") => self.make_inputs(&mut node, &["axes"]),
            ("Slice", ..10) => self.make_inputs(&mut node, &["starts", "ends", "axes"]),
            ("Reshape", ..5) => self.make_inputs(&mut node, &["shape"]),
            ("TopK", ..10) => self.make_inputs(&mut node, &["k"]),
            ("Pad", 2..11) => self.make_inputs(&mut node, &["pads", "value"]),
            ("Clip", 6..11) => {
                for (bound, default) in [("min", f32::MIN), ("max", f32::MAX)] {
                    let value = node.take(bound).unwrap_or(Float(default));
                    node.set(bound, value);
                }
                self.make_inputs(&mut node, &["min", "max"]);
            }
            ("Split", 2..) => {
                self.make_inputs(&mut node, &["split"]);
                if node.input(1).is_none() && node.attribute("num_outputs").is_none() {
                    node.set("num_outputs", Int(node.outputs.len() as i64));
                }
            }
            // Without an `axis`, the old rule is the end of NumPy's.
            _ if version < 7 && BROADCASTING.contains(&&*op) && node.attribute("axis").is_none() => {
                drop(node.take("broadcast"))
            }
            ("GridSample", ..20) => {
                let mode = node.text("mode").and_then(|mode| mode.strip_prefix("bi")).map(|mode| Text(mode.into()));
                mode.into_iter().for_each(|mode| node.set("mode", mode));
            }
            ("OneHot", ..11) => self.turn_off_negative_indices(&mut node)?,
            ("GroupNormalization", ..21) => self.spread_over_channels(&mut node)?,
            ("DFT", ..20) => {
                let axis = node.int("axis").unwrap_or(1);
                node.take("axis");
                set_input(&mut node, 2, self.int(axis));
            }
            ("HammingWindow", ..29) => {
                node.set("alpha", Float(25.0 / 46.0));
                node.set("beta", Float(21.0 / 46.0));
            }
            // It only said whether `Y` could be left out.
            ("LSTM" | "GRU" | "RNN", ..7) => drop(node.take("output_sequence")),
            ("Scatter", _) => node.op = "ScatterElements".into(),
            // Opset 1's formula for the odd pad contradicts its own `auto_pad`, and runtimes follow the correction.
            ("ConvTranspose", ..11) => {}
            // ONNX Runtime's optimiser wrote it into older models, with the same meaning.
            ("LayerNormalization", ..17) => {}
            ("Resize", 11..) => resize(&mut node),
            ("RandomNormal" | "RandomUniform", _) => set_input(&mut node, 0, self.internal("Stream", &[])),
            ("RandomNormalLike" | "RandomUniformLike", _) => set_input(&mut node, 1, self.internal("Stream", &[])),
            ("Resize" | "Upsample", _) => return self.upsample(node),
            ("Softmax" | "LogSoftmax" | "Hardmax", ..13) => return self.over_rows(node),
            ("BatchNormalization", 7..14) => return self.batch_normalization(node),
            ("Dropout", 7..) => return self.dropout(&node),
            ("NonZero" | "NonMaxSuppression" | "Compress" | "Unique", _) => return self.cut_to_count(node),
            ("RoiAlign", 10..16) if node.attribute(TRANSFORM).is_none() => {
                node.set(TRANSFORM, Text("output_half_pixel".into()))
            }
            ("Bernoulli", 15..) | ("Multinomial", 7..) => set_input(&mut node, 1, self.internal("Stream", &[])),
            ("Scan", ..9) => return self.batched_scan(node),
            ("Scan", _) => return self.scan(node),
            ("SequenceMap", _) => return self.sequence_map(node),
            _ => return self.keep(node),
        }
        self.keep(Node { version: NEWEST_OPSET, ..node })
    }

    pub(super) fn keep(&mut self, node: Node) -> Result<()> {
        self.nodes.push(node);
        Ok(())
    }

    /// Makes attributes the inputs after the first. A single float takes the first one's dtype.
    fn make_inputs(&mut self, node: &mut Node, attributes: &[&str]) {
        for (name, position) in attributes.iter().zip(1..) {
            let value = match (node.take(name), node.input(0)) {
                (Some(Ints(values)), _) if values.is_empty() && *name != "shape" => continue,
                (Some(Ints(values)), _) => self.ints(&values),
                (Some(Int(value)), _) => self.ints(&[value]),
                (Some(Floats(values)), _) => self.constant(Tensor::of_floats(&self.name, &values, &[values.len()])),
                (Some(Float(value)), Some(like)) => self.float_like(value, like),
                // Left as it is, the op refuses it by name.
                (other, _) => {
                    other.into_iter().for_each(|other| node.set(name, other));
                    continue;
                }
            };
            set_input(node, position, value);
        }
    }

    /// `values`, in the shape of `like`.
    fn reshape_like(&mut self, values: Id, like: Id) -> Id {
        let shape = self.add("Shape", &[like], []);
        self.add("Reshape", &[values, shape], [("allowzero", Int(1))])
    }

    /// All the axes from `axis` on were one row.
    fn over_rows(&mut self, node: Node) -> Result<()> {
        let (x, axis) = (required(&node, 0)?, node.int("axis").unwrap_or(1));
        if axis == -1 {
            return self.keep(Node { version: NEWEST_OPSET, ..node });
        }
        let rows = self.add("Flatten", &[x], [("axis", Int(axis))]);
        let rows = self.add_copy(&node.clone().with("axis", Int(-1)), &[Some(rows)]);
        let y = self.reshape_like(rows, x);
        self.give(node.output(0), y);
        Ok(())
    }

    /// They didn't count from the end.
    fn turn_off_negative_indices(&mut self, node: &mut Node) -> Result<()> {
        let indices = self.add("Cast", &[required(node, 0)?], [("to", Int(Elem::I64.code()))]);
        let (zero, outside) = (self.int(0), self.int(i64::MAX));
        let is_negative = self.add("Less", &[indices, zero], []);
        set_input(node, 0, self.add("Where", &[is_negative, outside, indices], []));
        Ok(())
    }

    /// The scale and the bias had an entry for each group.
    fn spread_over_channels(&mut self, node: &mut Node) -> Result<()> {
        let (channels, groups) =
            (self.length(required(node, 0)?, 1), self.ints(&[node.int("num_groups").unwrap_or(1)]));
        let each = self.add("Div", &[channels, groups], []);
        let (shape, column) = (self.add("Concat", &[groups, each], [("axis", Int(0))]), self.ints(&[-1, 1]));
        for position in [1, 2] {
            let by_group = self.add("Reshape", &[required(node, position)?, column], []);
            let spread = self.add("Expand", &[by_group, shape], []);
            set_input(node, position, self.add("Reshape", &[spread, channels], []));
        }
        Ok(())
    }

    /// More outputs meant training. Without `spatial`, each element of an image was a channel.
    fn batch_normalization(&mut self, mut node: Node) -> Result<()> {
        let (x, y, is_spatial) = (required(&node, 0)?, node.output(0), node.int("spatial") != Some(0));
        node.take("spatial");
        if node.outputs.iter().skip(1).any(Option::is_some) {
            node.set("training_mode", Int(1));
            if !is_spatial {
                node.set("spatial", Int(0));
            }
        } else if !is_spatial {
            let (mut inputs, flat) = (vec![Some(self.add("Flatten", &[x], []))], self.ints(&[-1]));
            inputs.extend(node.inputs[1..].iter().map(|input| Some(self.add("Reshape", &[(*input)?, flat], []))));
            let rows = self.add_copy(&node, &inputs);
            let whole = self.reshape_like(rows, x);
            self.give(y, whole);
            return Ok(());
        }
        self.keep(Node { version: NEWEST_OPSET, ..node })
    }

    /// Upsample, and the Resize of opset 10. The nearest pixel is the one before on an axis that grows, and the one
    /// after on an axis that shrinks.
    fn upsample(&mut self, mut node: Node) -> Result<()> {
        if node.version < 7 {
            return self.keep(node);
        }
        self.make_inputs(&mut node, &["scales"]);
        let (mut x, mut scales) = (required(&node, 0)?, required(&node, 1)?);
        let grows = &*node.op == "Upsample" || self.is_all(scales, |scale| matches!(scale, Number::Float(1.0..)));
        node.op = "Resize".into();
        node.set("coordinate_transformation_mode", Text("asymmetric".into()));
        if node.text("mode") == Some("bilinear") {
            node.set("mode", Text("linear".into()));
        }
        if !grows && node.text("mode").is_none_or(|mode| mode == "nearest") {
            let one = self.float(1.0);
            let shrinking = self.add("Min", &[scales, one], []);
            x = self
                .add_copy(&node.clone().with("nearest_mode", Text("ceil".into())), &[Some(x), None, Some(shrinking)]);
            scales = self.add("Max", &[scales, one], []);
        }
        node.set("nearest_mode", Text("floor".into()));
        self.keep(Node { version: NEWEST_OPSET, inputs: vec![Some(x), None, Some(scales)], ..node })
    }

    fn dropout(&mut self, node: &Node) -> Result<()> {
        let x = required(node, 0)?;
        let unchanged = |own: &mut Self| {
            let (shape, one) = (own.add("Shape", &[x], []), own.int(1));
            let yes = own.add("Cast", &[one], [("to", Int(Elem::BOOL.code()))]);
            let mask = own.add("Expand", &[yes, shape], []);
            Ok(vec![x, if node.version < 10 { own.add("CastLike", &[mask, x], []) } else { mask }])
        };
        let dropped = |own: &mut Self| {
            let outputs = vec![own.fresh(), own.fresh()];
            let mut call = Node { outputs: outputs.iter().copied().map(Some).collect(), ..node.clone() };
            set_input(&mut call, 3, own.internal("Stream", &[]));
            own.keep(call).map(|()| outputs)
        };
        let Some(is_training) = node.input(2) else {
            let results: Result<Vec<_>> = unchanged(self);
            results?.into_iter().enumerate().for_each(|(i, value)| self.give(node.output(i), value));
            return Ok(());
        };
        let choice = Node::new(&node.name, "If", vec![Some(is_training)], vec![node.output(0), node.output(1)]);
        let choice = choice
            .with("then_branch", self.subgraph(&[], dropped)?)
            .with("else_branch", self.subgraph(&[], unchanged)?);
        self.keep(choice)
    }
}

fn resize(node: &mut Node) {
    if node.text(TRANSFORM) != Some("tf_crop_and_resize") && node.inputs.len() > 1 {
        node.inputs[1] = None;
    }
    // Half a pixel further on, the pixel before is the nearest.
    let takes_floor =
        node.text("nearest_mode") == Some("floor") && node.text("mode").is_none_or(|mode| mode == "nearest");
    if node.text(TRANSFORM) == Some("tf_half_pixel_for_nn") && takes_floor {
        node.set(TRANSFORM, Text("half_pixel".into()));
        node.set("nearest_mode", Text("round_prefer_ceil".into()));
    }
}
