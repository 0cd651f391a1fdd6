//! Every op against its cases and its CPU reference, on the device as it is and on the baseline.

mod activation;
mod bitwise;
mod cases;
mod conv;
mod det;
mod device_profile;
mod einsum;
mod harness;
mod index;
mod layout;
mod linalg;
mod llm;
mod logic;
mod long_loops;
mod math;
mod non_zero;
mod norm;
mod quant;
mod random;
mod recurrent;
mod reduce;
mod runner;
mod signal;
mod vision;
mod warming;
