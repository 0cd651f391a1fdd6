//! Every op against its cases and its CPU reference, on the device as it is and on the baseline.

mod activation;
mod bitwise;
mod cases;
mod chance;
mod compact;
mod conv;
mod detect;
mod device_profile;
mod harness;
mod index;
mod layout;
mod linalg;
mod llm;
mod logic;
mod long_loops;
mod loss;
mod math;
mod non_zero;
mod norm;
mod quant;
mod random;
mod reduce;
mod runner;
mod vision;
mod warming;
