//! Shape logic of the layout ops.

pub mod pad;
pub mod parts;
pub mod range;
pub mod shapes;
pub mod walk;
