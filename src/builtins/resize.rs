//! Shape logic of the resize ops.
