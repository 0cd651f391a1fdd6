//! The fields of ONNX's messages that the compiler reads.
//!
//! A message that can be large, or can nest, is left as bytes, which are a part of the file and no copy. So each is
//! counted against its limit before it is decoded, and a weight's place in the file is known.

use prost::Message;
use prost::bytes::Bytes;

/// Declares messages, a field to a line.
macro_rules! messages {
    ($($message:ident { $($field:ident: $type:ty = [$($kind:tt)*],)* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub(super) struct $message {
            $(#[prost($($kind)*)] pub $field: $type,)*
        }
    )*};
}

messages! {
    Model {
        doc: Bytes = [bytes = "bytes", tag = "6"],
        graph: Option<Bytes> = [bytes = "bytes", optional, tag = "7"],
        opsets: Vec<Opset> = [message, repeated, tag = "8"],
        functions: Vec<Bytes> = [bytes = "bytes", repeated, tag = "25"],
    }
    Opset {
        domain: Bytes = [bytes = "bytes", tag = "1"],
        version: i64 = [int64, tag = "2"],
    }
    Graph {
        nodes: Vec<Bytes> = [bytes = "bytes", repeated, tag = "1"],
        initializers: Vec<Bytes> = [bytes = "bytes", repeated, tag = "5"],
        inputs: Vec<Bytes> = [bytes = "bytes", repeated, tag = "11"],
        outputs: Vec<Bytes> = [bytes = "bytes", repeated, tag = "12"],
        sparse_initializers: Vec<Bytes> = [bytes = "bytes", repeated, tag = "15"],
    }
    Function {
        name: Bytes = [bytes = "bytes", tag = "1"],
        inputs: Vec<Bytes> = [bytes = "bytes", repeated, tag = "4"],
        outputs: Vec<Bytes> = [bytes = "bytes", repeated, tag = "5"],
        nodes: Vec<Bytes> = [bytes = "bytes", repeated, tag = "7"],
        opsets: Vec<Opset> = [message, repeated, tag = "9"],
        domain: Bytes = [bytes = "bytes", tag = "10"],
        defaults: Vec<Bytes> = [bytes = "bytes", repeated, tag = "11"],
        overload: Bytes = [bytes = "bytes", tag = "13"],
    }
    Node {
        inputs: Vec<Bytes> = [bytes = "bytes", repeated, tag = "1"],
        outputs: Vec<Bytes> = [bytes = "bytes", repeated, tag = "2"],
        name: Bytes = [bytes = "bytes", tag = "3"],
        op: Bytes = [bytes = "bytes", tag = "4"],
        attributes: Vec<Bytes> = [bytes = "bytes", repeated, tag = "5"],
        domain: Bytes = [bytes = "bytes", tag = "7"],
        overload: Bytes = [bytes = "bytes", tag = "8"],
    }
    Attribute {
        name: Bytes = [bytes = "bytes", tag = "1"],
        float: Option<f32> = [float, optional, tag = "2"],
        int: Option<i64> = [int64, optional, tag = "3"],
        text: Option<Bytes> = [bytes = "bytes", optional, tag = "4"],
        tensor: Option<Bytes> = [bytes = "bytes", optional, tag = "5"],
        graph: Option<Bytes> = [bytes = "bytes", optional, tag = "6"],
        floats: Vec<f32> = [float, repeated, tag = "7"],
        ints: Vec<i64> = [int64, repeated, tag = "8"],
        texts: Vec<Bytes> = [bytes = "bytes", repeated, tag = "9"],
        ty: Option<Type> = [message, optional, tag = "14"],
        kind: i32 = [int32, tag = "20"],
        reference: Bytes = [bytes = "bytes", tag = "21"],
        sparse: Option<Bytes> = [bytes = "bytes", optional, tag = "22"],
    }
    Tensor {
        dims: Vec<i64> = [int64, repeated, tag = "1"],
        elem: i32 = [int32, tag = "2"],
        name: Bytes = [bytes = "bytes", tag = "8"],
        raw: Option<Bytes> = [bytes = "bytes", optional, tag = "9"],
        external: Vec<Entry> = [message, repeated, tag = "13"],
        location: i32 = [int32, tag = "14"],
    }
    // A tensor's typed fields, where they are packed, as ONNX's own writers have them.
    Packed {
        floats: Vec<Bytes> = [bytes = "bytes", repeated, tag = "4"],
        narrow: Vec<Bytes> = [bytes = "bytes", repeated, tag = "5"],
        signed: Vec<Bytes> = [bytes = "bytes", repeated, tag = "7"],
        doubles: Vec<Bytes> = [bytes = "bytes", repeated, tag = "10"],
        unsigned: Vec<Bytes> = [bytes = "bytes", repeated, tag = "11"],
    }
    // The same, however they are written.
    Typed {
        floats: Vec<f32> = [float, repeated, tag = "4"],
        narrow: Vec<i32> = [int32, repeated, tag = "5"],
        signed: Vec<i64> = [int64, repeated, tag = "7"],
        doubles: Vec<f64> = [double, repeated, tag = "10"],
        unsigned: Vec<u64> = [uint64, repeated, tag = "11"],
    }
    Entry {
        key: Bytes = [bytes = "bytes", tag = "1"],
        value: Bytes = [bytes = "bytes", tag = "2"],
    }
    Sparse {
        values: Bytes = [bytes = "bytes", tag = "1"],
        indices: Bytes = [bytes = "bytes", tag = "2"],
        dims: Vec<i64> = [int64, repeated, tag = "3"],
    }
    Port {
        name: Bytes = [bytes = "bytes", tag = "1"],
        ty: Option<Type> = [message, optional, tag = "2"],
        doc: Bytes = [bytes = "bytes", tag = "3"],
    }
    Type {
        tensor: Option<TensorType> = [message, optional, tag = "1"],
        sequence: Option<Holder> = [message, optional, tag = "4"],
        optional: Option<Holder> = [message, optional, tag = "9"],
    }
    Holder {
        inner: Option<Box<Type>> = [message, optional, boxed, tag = "1"],
    }
    TensorType {
        elem: i32 = [int32, tag = "1"],
        shape: Option<Shape> = [message, optional, tag = "2"],
    }
    Shape {
        dims: Vec<Dim> = [message, repeated, tag = "1"],
    }
    Dim {
        length: Option<i64> = [int64, optional, tag = "1"],
        name: Bytes = [bytes = "bytes", tag = "2"],
    }
}
