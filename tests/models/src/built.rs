//! The models that the build compiled, each behind the same interface.
#![allow(unused_imports, unused_variables, dead_code, reason = "which are used depends on the models")]

use std::path::Path;

use opkiln::__private::model::copy;
use opkiln::{DType, Gpu};

use crate::ports::{Input, Output, boxed};

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

/// Each with its key. One that didn't compile has the message.
static MODELS: &[(&str, Result<Built, &str>)] = include!(concat!(env!("OUT_DIR"), "/list.rs"));

pub type Run = Box<dyn Fn(&[Input]) -> opkiln::Result<Vec<Box<dyn Output>>>>;

pub struct Built {
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
    pub reads_back: bool,
    pub load: fn(&Gpu, &Path) -> opkiln::Result<Run>,
}

pub struct Port {
    pub name: &'static str,
    /// `None` for doubles on the host.
    pub dtype: Option<DType>,
    /// Each a number, a name or `?`.
    pub dims: Option<&'static [&'static str]>,
    pub is_sequence: bool,
    pub is_optional: bool,
}

pub fn find(model: &Path) -> Result<&'static Built, &'static str> {
    let key = crate::find::key(model);
    let (_, built) = MODELS.iter().find(|(own, _)| *own == key).ok_or("this runner wasn't built for that model")?;
    built.as_ref().map_err(|message| *message)
}
