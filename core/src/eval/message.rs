//! Values as the message of a failed check prints them.

use std::fmt;

use super::Eval;

/// A string in a message.
pub struct Text(pub &'static str);

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// A value in a message, which may have failed.
pub struct Shown<T>(pub Eval<T>);

impl<T: fmt::Debug> fmt::Debug for Shown<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(value) => value.fmt(f),
            Err(fault) => write!(f, "unknown ({fault})"),
        }
    }
}
