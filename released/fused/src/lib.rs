//! Two fused ops, each of which saves a trip through memory.

include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
