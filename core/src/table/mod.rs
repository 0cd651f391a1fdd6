//! The table of builtins, through which the generator learns their signatures and calls them.
//!
//! Generated code calls a builtin directly, so no program links this.

mod convert;

use convert::{Argument, Data, Function, member, member_type};

use crate::eval::{Eval, Scalar};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Int,
    Float,
    Scalar,
    Ints,
    Floats,
    Shapes,
    /// Its path under `builtins`, and its members.
    Record(&'static [&'static str], Vec<(&'static str, Type)>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Float(f64),
    Scalar(Scalar),
    List(Vec<Value>),
    Record(Vec<(&'static str, Value)>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub params: Vec<Type>,
    pub result: Type,
    /// Whether the result comes in an [`Eval`].
    pub fallible: bool,
}

#[derive(Debug)]
pub struct Builtin {
    /// Its module under `builtins`, such as `layout::pad`.
    pub module: &'static str,
    pub name: &'static str,
    pub signature: fn() -> Signature,
    apply: fn(&[Argument<'_>]) -> Eval<Value>,
}

impl Builtin {
    /// Fails where the builtin does, and on arguments that don't match its signature.
    pub fn call(&self, arguments: &[Value]) -> Eval<Value> {
        (self.apply)(&arguments.iter().map(Argument::new).collect::<Vec<_>>())
    }
}

/// The type of the device's profile.
pub fn profile_type() -> Type {
    crate::builtins::profile::Profile::ty()
}

macro_rules! builtins {
    ($($($module:ident)::+ { $($name:ident),* })*) => {
        /// The builtins, module by module.
        pub static BUILTINS: &[&[Builtin]] = &[$({
            use crate::builtins::$($module)::+ as module;
            const MODULE: &str = stringify!($($module)::+);
            &[$(Builtin {
                module: MODULE,
                name: stringify!($name),
                signature: || module::$name.signature(),
                apply: |arguments| module::$name.apply(arguments),
            }),*]
        }),*];
    };
}

macro_rules! records {
    ($($($path:ident)::+ { $($member:ident),* })*) => {$(
        impl Data for crate::builtins::$($path)::+ {
            fn ty() -> Type {
                let members = vec![$((stringify!($member), member_type(|record: &Self| &record.$member))),*];
                Type::Record(&[$(stringify!($path)),*], members)
            }

            fn to_value(&self) -> Value {
                Value::Record(vec![$((stringify!($member), self.$member.to_value())),*])
            }

            fn from_value(value: &Value) -> Eval<Self> {
                Ok(Self { $($member: member(value, stringify!($member))?),* })
            }
        }
    )*};
}

builtins! {
    broadcast { broadcast_shape, broadcastable, matmul_shape, merge_broadcast, broadcast_runs }
    center { center_padding }
    conv { conv_window, conv_axes }
    conv_transpose { conv_transpose_window, conv_transpose_reach }
    einsum { einsum_labels, einsum_walk, einsum_product }
    elementwise { elementwise_common_shape, elementwise_all_hold }
    index { index_fits, index_elements_walk }
    layout::pad { layout_pad, layout_pad_walk }
    layout::parts {
        layout_concat_shape, layout_concat_parts, layout_split_total, layout_split_length, layout_split_parts
    }
    layout::range { layout_bits, layout_range }
    layout::shapes {
        layout_shape, layout_axes, layout_reversed_axes, layout_permute, layout_reshape, layout_squeeze,
        layout_squeeze_all, layout_unsqueeze, layout_tile_shape, layout_slice
    }
    layout::walk { layout_walk, layout_permute_walk, layout_expand_walk, layout_tile_walk, layout_plane }
    linalg { linalg_tiling, linalg_lanes, linalg_scales }
    llm { attention_heads, attention_mask, is_per_column }
    norm { norm_spans }
    pool { pool_reach }
    quant { quant_group_bits, quant_layout, quant_zero_point_strides }
    random { random_seed_bits, random_steps }
    recurrent { recurrent_activations }
    reduce { reduce_mask, reduce_mask_from, reduce_shape, reduce_layout, reduce_fixed_teams, reduce_teams }
    resize { resize_plan, resize_axis, resize_stage }
    shape {
        numel, dim, outer, inner, rows, prefix, suffix, fill, with_dim, move_axis, strides, valid_axis, wrap_axis,
        has_axis, same_shape, is_unique_int_list, scalar_value
    }
    signal { signal_plan, signal_stages, signal_mel_edges }
    window { window_overlap, window_reach, window_spans }
}

records! {
    broadcast::Walk { dims, a, b, c }
    broadcast::BroadcastRuns { spans, lengths, adjacent, by_fours }
    conv::ConvWindow { output, strides, dilations, before, after }
    einsum::EinsumWalk { shape, kept, dims, a, b, c, d }
    einsum::EinsumProduct { swapped, dims, rows, batch, left, right, y, transposed, aligned }
    layout::pad::PadAmounts { shape, skipped, kept, before }
    layout::pad::PadWalk { unit, offset, dims, before, kept, strides }
    layout::parts::RowParts { unit, rows, pitch, offset, ends }
    layout::range::RangeSteps { count, start, delta, scale }
    layout::shapes::SliceWindow { shape, strides, offset }
    layout::walk::StridedWalk { unit, offset, columns, column_stride, rows, dims, strides }
    layout::walk::TransposedPlane { height, width, count, between, dims, strides }
    linalg::LinalgTiling { across, down, splits, depth, workgroups, cost }
    linalg::LinalgLanes { lanes, splits, depth, workgroups }
    linalg::LinalgScales { exact, alpha, beta, shift }
    llm::AttentionHeads { batch, heads, tokens, size }
    llm::AttentionMask { batch_stride, head_stride, query_stride, keys }
    profile::Profile { cores, round_cores, stage_latency, store, extra_pass }
    quant::QuantLayout { granularity, length, inner, block, blocks, by_fours, lane_step }
    random::RandomSteps { first, count, scale }
    recurrent::RecurrentActivations { kinds, alphas, betas }
    reduce::ReduceLayout { outputs, length, inner, width, kept_dims, kept_strides, dims, strides, columns }
    reduce::ReduceTeams { lane_bits, step_bits, tiles, splits, chunk }
    resize::ResizePlan { input, output, numerators, denominators, starts, ends, transform, axes, order }
    resize::ResizeAxis { input, output, outer, inner, line, first, end, shrink }
    signal::SignalPlan { size, chirps, passes }
    signal::SignalStages { radices, team, lines }
    window::WindowOverlap { periods, search, turns }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;

    fn builtin(name: &str) -> &'static Builtin {
        BUILTINS.iter().copied().flatten().find(|builtin| builtin.name == name).unwrap()
    }

    fn ints(items: &[i64]) -> Value {
        Value::List(items.iter().copied().map(Value::Int).collect())
    }

    fn public_functions(path: &Path) -> Vec<String> {
        if path.is_dir() {
            return path.read_dir().unwrap().flat_map(|entry| public_functions(&entry.unwrap().path())).collect();
        }
        let text = std::fs::read_to_string(path).unwrap();
        text.lines().filter_map(|line| Some(line.strip_prefix("pub fn ")?.split_once('(')?.0.to_owned())).collect()
    }

    #[test]
    fn every_builtin_is_listed_under_a_name_of_its_own() {
        let mut written = public_functions(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/builtins"));
        written.sort();
        let listed: BTreeSet<_> = BUILTINS.iter().copied().flatten().map(|builtin| builtin.name).collect();
        assert_eq!(written, Vec::from_iter(listed));
    }

    #[test]
    fn signatures_come_from_the_functions() {
        let (params, result) = (vec![Type::Shapes, Type::Int], Type::Bool);
        assert_eq!((builtin("elementwise_all_hold").signature)(), Signature { params, result, fallible: false });
        let mask = (builtin("attention_mask").signature)();
        assert!(mask.fallible && mask.params[1] == (builtin("attention_heads").signature)().result);
    }

    #[test]
    fn one_builtin_takes_the_record_of_another() {
        let heads = builtin("attention_heads").call(&[ints(&[2, 5, 24]), Value::Int(3)]).unwrap();
        let mask = builtin("attention_mask").call(&[ints(&[3, 5, 7]), heads]).unwrap();
        assert_eq!(member::<i64>(&mask, "head_stride"), Ok(35));
    }

    #[test]
    fn failures_come_through() {
        let shapes = Value::List(vec![ints(&[3]), ints(&[2])]);
        let fault = builtin("elementwise_common_shape").call(&[shapes]).unwrap_err();
        assert_eq!(fault.to_string(), "lengths 3 and 2 don't broadcast, on axis -1");
        assert!(builtin("numel").call(&[]).is_err() && builtin("numel").call(&[Value::Int(1)]).is_err());
    }
}
