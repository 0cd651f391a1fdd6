//! The models of build.rs. Their docs are built, and would run as tests if a model's text could pass for code.
#![deny(missing_docs)]

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));
