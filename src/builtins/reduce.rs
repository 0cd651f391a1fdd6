//! Shape logic of the reduce ops.
