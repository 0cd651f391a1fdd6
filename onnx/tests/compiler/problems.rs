//! Sound files that can't be compiled, and options that don't suit them.

use opkiln_onnx::Model;

use crate::proto::*;
use crate::{assert_refused, assert_says, compile, compiler, folder, save};

#[test]
fn one_error_lists_all_that_is_unsupported() {
    let branch = |op: &str| graph([], [node(op, "x", "inner")], "inner");
    let nodes = [
        node("Warp", "x", "a"),
        node("Warp", "a", "b"),
        node("Weft", "b", "c").domain("com.example"),
        node("Relu", "c", "d").with("slope", 2),
        node("Pad", "x pads", "e").with("mode", "mirror"),
        node("Cast", "d", "f").with("to", 14),
        node("Sin", "n", "g"),
        node("If", "f", "h").with("then_branch", branch("Woof")).with("else_branch", branch("Neg")),
    ];
    let inputs = [port("x", F32, "2"), port("n", I64, "2"), port("words", 8, "2")];
    let graph = graph(inputs, nodes, "e g h").holding([ints("pads", &[2], [1, 1])]);
    let listed = [
        "the op Warp, at the Warp node \"a\" and 1 more",
        "the op com.example.Weft, at the com.example.Weft node \"c\"",
        "the attribute `slope` of Relu, at the Relu node \"d\"",
        "Pad with `mode` = ",
        "the dtype complex64, at the Cast node \"f\"",
        "Sin with int64",
        "the op Woof, at the Woof node \"inner\"",
        "the dtype string, at the input \"words\"",
    ];
    let model = model(21, graph).importing("com.example", 1);
    assert_refused(&model, &listed);
    assert_says(&compiler().with(save(&folder(), &model)).inspect().unwrap(), &listed);
}

#[test]
fn an_opset_must_be_one_whose_meaning_is_known() {
    let adding = |opset, add: Message| model(opset, graph([port("x", F32, "2 2"), port("b", F32, "2")], [add], "y"));
    assert_refused(adding(99, node("Add", "x b", "y")), &["opset 99"]);
    assert_refused(adding(6, node("Add", "x b", "y").with("broadcast", 1).with("axis", 0)), &["Add of opset 6"]);
    assert!(compile(save(&folder(), adding(6, node("Add", "x b", "y").with("broadcast", 1)))).is_ok());
}

#[test]
fn a_shape_conflict_names_the_node_and_the_lengths() {
    let of = |op: &str, a, b| model(21, graph([port("a", F32, a), port("b", F32, b)], [node(op, "a b", "y")], "y"));
    assert_refused(of("Add", "n 3", "n 4"), &["the Add node \"y\"", "3 and 4"]);
    assert_refused(of("MatMul", "n 3", "5 4"), &["the MatMul node \"y\"", "3 columns", "5 rows"]);
    let mixed = graph([port("a", F32, "2"), port("b", I64, "2")], [node("Add", "a b", "y")], "y");
    assert_refused(model(21, mixed), &["the Add node \"y\"", "int64", "float32"]);
}

#[test]
fn doubles_on_the_gpu_name_the_option() {
    let model = model(21, graph([port("x", F64, "n")], [node("Neg", "x", "y")], "y"));
    assert_refused(&model, &["float64", "narrow_f64"]);
    assert_says(&compile(save(&folder(), &model).narrow_f64()).unwrap(), &["x: &rt::Tensor<f32>"]);
}

#[test]
fn options_must_name_what_the_model_has() {
    let model = save(&folder(), model(21, graph([port("x", F32, "n 3")], [node("Neg", "x", "y")], "y")));
    let refuses = |model: Model, part: &str| assert_says(&compile(model).unwrap_err(), &[part]);
    refuses(model.clone().dim("batch", 1), "no input has a dim named \"batch\": they have {\"n\"}");
    refuses(model.clone().dim("n", 1).shape("x", [2, 3]), "two lengths");
    refuses(model.clone().shape("x", [2, 4]), "is [n, 3], and can't be [2, 4]");
    refuses(model.clone().shape("z", [2]), "no input tensor is named \"z\"");
    refuses(model.clone().outputs(["z"]), "gives the value \"z\"");
    refuses(Model::new("my model", "model.onnx"), "can't be a model's name");
    assert_says(&compiler().with(model.clone()).with(model).compile().unwrap_err().to_string(), &["two models"]);
}
