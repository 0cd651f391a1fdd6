//! Shape logic of the layout ops.
