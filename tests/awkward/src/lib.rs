//! If a description became a doctest, a link or HTML, `cargo test` or `cargo doc` would fail.
#![deny(warnings, missing_docs)]

include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
