//! Shape logic of the conv ops.
