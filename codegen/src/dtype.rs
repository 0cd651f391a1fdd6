//! The dtypes that manifests can name, from the core's table.

use opkiln_core::{Class, DType as Row};

/// A row of the table, with the columns that the generator prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DType {
    pub row: Row,
    pub name: &'static str,
    /// The variant of the runtime's `DType`.
    pub variant: &'static str,
    pub rust: &'static str,
    pub wgsl: &'static str,
}

const FLOATS: usize = count_through(0);
const NUMBERS: usize = count_through(1);
const ELEMENTS: usize = count_through(2);

/// The floats, then the integers, then bool.
pub(crate) const ALL: [DType; ELEMENTS] = {
    let mut all = [PACKED; ELEMENTS];
    let (mut next, mut i) = ([0, FLOATS, NUMBERS], 0);
    while i < Row::ALL.len() {
        if let Some(group) = group(Row::ALL[i]) {
            all[next[group]] = DType::of(Row::ALL[i]);
            next[group] += 1;
        }
        i += 1;
    }
    all
};

/// The dtype of a port with `layout: "packed"`.
pub(crate) const PACKED: DType = DType { name: Row::U8.name(), ..DType::of(Row::PackedU8) };

pub(crate) const BFLOAT16: DType = DType::of(Row::BF16);

/// The dtypes that no kernel sees. A call widens them first.
pub(crate) fn packed() -> impl Iterator<Item = DType> {
    Row::ALL.iter().copied().filter(|row| row.is_packed()).map(DType::of)
}

/// The named groups of dtypes, each with the runtime's trait for it.
pub(crate) const GROUPS: [(&str, &str, &[DType]); 4] = [
    ("all", "Element", &ALL),
    ("numbers", "Number", ALL.split_at(NUMBERS).0),
    ("floats", "Float", ALL.split_at(FLOATS).0),
    ("ints", "Int", ALL.split_at(NUMBERS).0.split_at(FLOATS).1),
];

/// Which part of [`ALL`] a row belongs in, if ops compute with it.
const fn group(row: Row) -> Option<usize> {
    match row.class() {
        _ if row.is_packed() => None,
        Class::Float => Some(0),
        Class::Signed | Class::Unsigned => Some(1),
        Class::Bool => Some(2),
    }
}

/// The rows in the parts up to `last`.
const fn count_through(last: usize) -> usize {
    let (mut count, mut i) = (0, 0);
    while i < Row::ALL.len() {
        count += matches!(group(Row::ALL[i]), Some(group) if group <= last) as usize;
        i += 1;
    }
    count
}

impl DType {
    pub const fn of(row: Row) -> Self {
        Self { row, name: row.name(), variant: row.variant(), rust: row.rust(), wgsl: row.wgsl() }
    }

    /// The dtype of a manifest's name, or the widest one of a WGSL type.
    pub fn named(name: &str) -> Option<Self> {
        ALL.iter().find(|dtype| dtype.name == name || dtype.wgsl == name).copied()
    }

    /// The dtype that kernels see in its place.
    pub fn work(self) -> Self {
        Self::of(self.row.work())
    }

    pub fn is_float(self) -> bool {
        self.row.is_float()
    }
}

/// Whether two lists hold the same dtypes, in any order.
pub(crate) fn same_set(a: &[DType], b: &[DType]) -> bool {
    a.iter().all(|dtype| b.contains(dtype)) && b.iter().all(|dtype| a.contains(dtype))
}
