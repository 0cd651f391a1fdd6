//! Ops that each use some of upstream's keys.

include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
