//! Shape logic of the norm ops.
