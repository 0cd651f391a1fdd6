//! The one error type.

use std::fmt;

use crate::eval::Fault;

/// A `Result` with opkiln's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call is wrong: a shape, an axis, an attribute or a dtype. Nothing was recorded.
    Invalid,
    /// The call is valid, but past a limit of opkiln or of the device. Nothing was recorded.
    Unsupported,
    /// A kernel met bad data, such as an index out of range, since the last read or check.
    Fault,
    /// The device, or the limit that you set, has no room.
    OutOfMemory,
    /// There is no GPU driver.
    NoAdapter,
    /// The device was lost, or refused some work.
    Device,
}

/// A failure, with the values that caused it in its message.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    op: Option<&'static str>,
    message: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, op: None, message: message.to_string() }))
    }

    /// Names the op, and adds `context` to the message.
    #[cold]
    pub(crate) fn in_op(mut self, op: &'static str, context: &str) -> Self {
        if self.0.op.is_none() {
            self.0.op = Some(op);
            self.0.message += context;
        }
        self
    }

    /// Adds to the end of the message.
    #[cold]
    pub(crate) fn with_context(mut self, context: fmt::Arguments<'_>) -> Self {
        self.0.message += &context.to_string();
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the op that failed, if one did.
    pub fn op(&self) -> Option<&'static str> {
        self.0.op
    }
}

/// An [`Error`] of a kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)*))
    };
}
pub(crate) use error;

#[doc(hidden)]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::new(ErrorKind::Invalid, fault)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.op {
            Some(op) => write!(f, "{op}: {}", self.0.message),
            None => f.write_str(&self.0.message),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
