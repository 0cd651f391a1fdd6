//! The compiler's error, and the limits past which it refuses a model.

use std::fmt;

/// Protobuf's own limit. External data doesn't count.
pub(crate) const MAX_FILE_BYTES: u64 = 2 << 30;
/// With every function written out.
pub(crate) const MAX_NODES: usize = 200_000;
/// Of subgraphs and function calls.
pub(crate) const MAX_NESTING: usize = 32;
/// The numbers in attributes and in folded constants, in all.
pub(crate) const MAX_FOLDED: usize = 1 << 23;

/// Why a model can't be compiled. `Debug` prints it as `Display` does, for `fn main`.
pub struct Error {
    message: String,
    names_node: bool,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), names_node: false }
    }

    pub(crate) fn within(self, what: impl fmt::Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    /// Of nodes within nodes, the innermost is named.
    pub(crate) fn at_node(self, node: &str) -> Self {
        if self.names_node {
            self
        } else {
            Self { names_node: true, ..self.within(format_args!("at the node {node:?}")) }
        }
    }
}

/// Returns an [`Error`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::new(format_args!($($message)*)))
    };
}
pub(crate) use refuse;

impl From<opkiln_codegen::Error> for Error {
    fn from(error: opkiln_codegen::Error) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message.trim_end())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
