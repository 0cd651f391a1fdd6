//! Shape logic of the elementwise ops.
