//! What the generator knows of each dtype.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DType {
    pub name: &'static str,
    /// The variant of the runtime's `DType`.
    pub variant: &'static str,
    pub rust: &'static str,
    pub wgsl: &'static str,
    pub onnx_code: i64,
    pub bits: i64,
}

const fn dtype(names: [&'static str; 4], onnx_code: i64, bits: i64) -> DType {
    DType { name: names[0], variant: names[1], rust: names[2], wgsl: names[3], onnx_code, bits }
}

pub(crate) const ALL: [DType; 11] = [
    dtype(["float32", "F32", "f32", "f32"], 1, 32),
    dtype(["float16", "F16", "f16", "f16"], 10, 16),
    dtype(["int32", "I32", "i32", "i32"], 6, 32),
    dtype(["uint32", "U32", "u32", "u32"], 12, 32),
    dtype(["int8", "I8", "i8", "i32"], 3, 8),
    dtype(["uint8", "U8", "u8", "u32"], 2, 8),
    dtype(["int16", "I16", "i16", "i32"], 5, 16),
    dtype(["uint16", "U16", "u16", "u32"], 4, 16),
    dtype(["int64", "I64", "i64", "vec2<u32>"], 7, 64),
    dtype(["uint64", "U64", "u64", "vec2<u32>"], 13, 64),
    dtype(["bool", "Bool", "bool", "u32"], 9, 8),
];

/// The dtype of a port with `layout: "packed"`.
pub(crate) const PACKED: DType = dtype(["uint8", "PackedU8", "Packed<u8>", "u32"], 2, 8);

/// The named groups of dtypes, each with the runtime's trait for it.
pub(crate) const GROUPS: [(&str, &str, &[DType]); 4] = [
    ("all", "Element", &ALL),
    ("numbers", "Number", ALL.split_at(10).0),
    ("floats", "Float", ALL.split_at(2).0),
    ("ints", "Int", ALL.split_at(10).0.split_at(2).1),
];

impl DType {
    /// The dtype of a manifest's name, or the widest one of a WGSL type.
    pub fn named(name: &str) -> Option<Self> {
        ALL.into_iter().find(|dtype| dtype.name == name || dtype.wgsl == name)
    }

    /// The bytes that an element takes in a buffer.
    pub fn bytes(self) -> i64 {
        if self.is_float() || self.bits == 64 { self.bits / 8 } else { 4 }
    }

    pub fn is_float(self) -> bool {
        self.name.starts_with("float")
    }

    pub fn is_signed(self) -> bool {
        self.is_float() || self.name.starts_with("int")
    }
}

/// Whether two lists hold the same dtypes, in any order.
pub(crate) fn same_set(a: &[DType], b: &[DType]) -> bool {
    a.iter().all(|dtype| b.contains(dtype)) && b.iter().all(|dtype| a.contains(dtype))
}
