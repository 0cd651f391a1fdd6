//! Shape logic of the index ops.
