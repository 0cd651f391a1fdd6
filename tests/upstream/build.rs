use opkiln_codegen::{Call, Error, Generator};

include!("calls.rs");

fn main() -> Result<(), Error> {
    let mut calls = Vec::new();
    for shape in SHAPES {
        calls.push(Call::new("Identity").shape("x", shape));
        calls.extend(ALPHAS.map(|alpha| Call::new("LeakyRelu").shape("x", shape).value("alpha", alpha)));
    }
    calls.push(Call::new("LeakyRelu").shape("X", [4]));
    calls.extend(BLOCKS.map(|(shape, size)| Call::new("SpaceToDepth").shape("input", shape).value("blocksize", size)));
    calls.extend(ROWS.map(|shape| Call::new("com.microsoft.BiasAdd").shape("X", shape)));
    for (shape, upper) in MATRICES {
        let call = Call::new("ai.onnx.Trilu").shape("input", shape).value("upper", upper);
        calls.extend([call.clone().shape("k", []), call]);
    }
    let generator = Generator::new().ops("../../../shared/upstream").ops("../../../shared/pending/upstream");
    calls.into_iter().fold(generator, Generator::declare).templates("templates").dynamic(true).build()
}
