//! Graphs, and the ops that they call.

pub mod random;

include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
