//! Shape logic of the linalg ops.
