//! Shape logic of the quant ops.
