//! `chat` borrows the ops that the model compiler fuses a decoder's layers into. They can change in any release.

use opkiln_codegen::{Error, Generator};

const OPS: [&str; 4] = ["Positions", "CachedProjection", "CachedAttention", "GatedProjection"];

fn main() -> Result<(), Error> {
    OPS.iter().fold(Generator::new(), |all, op| all.ops(format!("../../templates/for-models/{op}"))).build()
}
