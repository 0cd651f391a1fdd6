//! Shape logic of the pool ops.
