//! Stage 1: from a file to a [`Graph`], with names resolved, nodes sorted and functions written out.

mod nodes;
mod proto;
mod sort;
mod tensors;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use opkiln_codegen::catalog::Catalog;
use prost::Message;
use prost::bytes::Bytes;

use crate::error::{Error, MAX_FILE_BYTES, Result, refuse};
use crate::graph::{Dim, Files, Imported, Name, ONNX, Port, Type};
use crate::state;
use crate::tensor::Elem;
use nodes::{Frame, Importer};

const MAX_NAME: usize = 200;
const MAX_DOC: usize = 2000;
/// What exporters write for a dim that has no name.
const NO_NAMES: [&str; 5] = ["", "?", "*", "-1", "None"];

/// With `outputs`, those values are the model's outputs, beside its own that fit one of the patterns `kept`.
pub(crate) fn import(path: &Path, outputs: Option<&[String]>, kept: &[&str], catalog: &Catalog) -> Result<Imported> {
    let bytes = read(path)?;
    let model: proto::Model = decode(&bytes)?;
    let Some(graph) = &model.graph else { refuse!("the file has no graph: it is cut off, or it is no ONNX model") };
    let graph: proto::Graph = decode(graph)?;
    let opsets: Vec<_> = model.opsets.iter().map(|opset| (domain(&opset.domain), opset.version)).collect();
    if opsets.is_empty() {
        refuse!("the file names no opset: it is cut off, or older than ONNX 1.0");
    }
    let mut functions = HashMap::new();
    for function in &model.functions {
        let function: proto::Function = decode(function)?;
        let key = (domain(&function.domain), name(&function.name), name(&function.overload));
        if catalog.find_own(&key.0, &key.1).is_none() {
            functions.insert(key, Rc::new(function));
        }
    }
    let files = Files { bytes, external: Vec::new(), checked: Vec::new() };
    let mut importer = Importer::new(tensors::Reader::new(path, files), functions);
    let mut frame = Frame::new(opsets.iter().cloned().collect());
    let declared = graph.outputs.iter().map(decode::<proto::Port>).collect::<Result<Vec<_>>>()?;
    let wanted = |name: &String| {
        let own = declared.iter().find(|port| port.name == name.as_bytes()).cloned();
        own.unwrap_or(proto::Port { name: name.clone().into(), ..Default::default() })
    };
    let chosen = |names: &[String]| {
        let is_kept = |own: &str| kept.iter().any(|pattern| state::fit(pattern, own).is_some());
        let others = declared
            .iter()
            .filter(|port| is_kept(&name(&port.name)) && names.iter().all(|own| port.name != own.as_bytes()));
        names.iter().map(wanted).chain(others.cloned()).collect()
    };
    let outputs = outputs.map_or_else(|| declared.clone(), chosen);
    let (graph, inputs) = importer.graph(&graph, &outputs, &mut frame)?;
    let ports = |ports: &[proto::Port], ids: &[_]| {
        let port = |(port, id): (&proto::Port, &_)| Port {
            name: name(&port.name),
            id: *id,
            ty: type_of(port.ty.as_ref()),
            doc: text(&port.doc, MAX_DOC),
        };
        ports.iter().zip(ids).map(port).collect()
    };
    let (inputs, outputs) = (ports(&inputs, &graph.inputs), ports(&outputs, &graph.outputs));
    let ((names, files), (states, in_place)) = (importer.finish(), Default::default());
    Ok(Imported { graph, names, inputs, outputs, states, in_place, opsets, doc: text(&model.doc, MAX_DOC), files })
}

fn read(path: &Path) -> Result<Bytes> {
    let unreadable = |cause| Error::new(format_args!("can't read the file: {cause}"));
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        refuse!("it is not a file");
    }
    if metadata.len() > MAX_FILE_BYTES {
        refuse!(
            "the file has {} bytes, and the limit is {MAX_FILE_BYTES}: save its weights as external data",
            metadata.len()
        );
    }
    let bytes = std::fs::read(path).map_err(unreadable)?;
    refuse_stand_ins(&bytes)?;
    Ok(bytes.into())
}

/// What a download or a checkout leaves in a file's place.
fn refuse_stand_ins(bytes: &[u8]) -> Result<()> {
    match bytes {
        [] => refuse!("the file is empty"),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            refuse!("the file is a Git LFS pointer, and not what it points to: run `git lfs pull`")
        }
        _ if bytes.starts_with(b"<!DOCTYPE") || bytes.starts_with(b"<!doctype") => refuse!("the file is a web page"),
        _ => Ok(()),
    }
}

fn decode<T: Message + Default>(bytes: &Bytes) -> Result<T> {
    T::decode(bytes.clone()).map_err(|cause| Error::new(format_args!("the file is cut off or corrupt ({cause})")))
}

/// At most `most` bytes, from the start and from the end.
fn text(bytes: &[u8], most: usize) -> String {
    if bytes.len() <= most {
        return String::from_utf8_lossy(bytes).into();
    }
    let [head, tail] = [&bytes[..most / 2], &bytes[bytes.len() - most / 2..]].map(String::from_utf8_lossy);
    format!("{head}…{tail}")
}

fn name(bytes: &[u8]) -> Name {
    text(bytes, MAX_NAME).replace(char::is_control, " ").into()
}

fn domain(bytes: &[u8]) -> Name {
    if bytes.is_empty() { ONNX.into() } else { name(bytes) }
}

fn type_of(ty: Option<&proto::Type>) -> Type {
    let held = |holder: &proto::Holder| Box::new(type_of(holder.inner.as_deref()));
    let dim = |dim: &proto::Dim| match (dim.length.and_then(|length| length.try_into().ok()), name(&dim.name)) {
        (Some(length), _) => Dim::Fixed(length),
        (_, name) if NO_NAMES.contains(&&*name) => Dim::Any,
        (_, name) => Dim::Named(name),
    };
    match ty {
        Some(proto::Type { tensor: Some(tensor), .. }) => {
            let dims = tensor.shape.as_ref().map(|shape| shape.dims.iter().map(dim).collect());
            Type::Tensor(Elem::from_code(tensor.elem.into()), dims)
        }
        Some(proto::Type { sequence: Some(holder), .. }) => Type::Sequence(held(holder)),
        Some(proto::Type { optional: Some(holder), .. }) => Type::Optional(held(holder)),
        _ => Type::Other,
    }
}
