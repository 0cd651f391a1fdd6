//! This must not compile, and each error must name the feature that is missing. `.ci/own-ops` reads them.

use opkiln::ops;

fn main() {
    let _ = ops::top_k;
    let _ = ops::TopK::new;
    let _: ops::top_k::Outputs;
    let _ = ops::microsoft::mat_mul_n_bits;
}
