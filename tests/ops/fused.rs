//! The `fused` ops.

use opkiln::DType::F32;
use opkiln::{ErrorKind, dynamic};

use crate::harness::{Rng, Trial};

#[test]
fn a_name_that_two_domains_have_means_onnx_s_op() {
    for (name, domain) in [("Gelu", "ai.onnx"), ("ai.onnx.Gelu", "ai.onnx"), ("com.microsoft.Gelu", "com.microsoft")] {
        let op = dynamic::op(name).unwrap();
        assert_eq!((op.domain(), op.name()), (domain, "Gelu"));
    }
    let x = Rng::new(1).array(F32, &[5]);
    let trial = |op| Trial::new(op).input("a", x.clone()).attr("approximate", "tanh").tolerance(0.0, 3e-6);
    trial("Gelu").check();
    trial("com.microsoft.Gelu").fails(ErrorKind::Invalid, "approximate");
}
