//! Which calls an Einsum is planned as. Random graphs check the values: see .ci/onnx.

use crate::proto::*;
use crate::recovery::calls_in;
use crate::{assert_refused, compiler, folder, save};

fn einsum(equation: &str, dims: &[&str]) -> Vec<u8> {
    let names = &["a", "b", "c"][..dims.len()];
    let ports: Vec<_> = names.iter().zip(dims).map(|(name, dims)| port(name, F32, dims)).collect();
    model(21, graph(ports, [node("Einsum", &names.join(" "), "y").with("equation", equation)], "y")).as_ref().to_vec()
}

fn calls(equation: &str, dims: &[&str]) -> String {
    calls_in(&compiler().with(save(&folder(), einsum(equation, dims))).inspect().unwrap())
}

#[test]
fn a_product_is_a_mat_mul_with_few_transposes() {
    assert_eq!(calls("bij,bjk->bik", &["n m 4", "n 4 5"]), "MatMul 1");
    assert_eq!(calls("bjk,bij->bik", &["n 4 5", "n m 4"]), "MatMul 1");
    assert_eq!(calls("...j,jk", &["n m 4", "4 5"]), "MatMul 1");
    assert_eq!(calls("bhqd,bhkd->bhqk", &["n 2 m 4", "n 2 k 4"]), "MatMul 1, Transpose 1");
    assert_eq!(calls("ij,jk,kl", &["9 2", "2 9", "9 2"]), "MatMul 2");
    assert_eq!(calls("ij,ij->ij", &["n 3", "n 3"]), "Mul 1");
    assert_eq!(calls("ij->j", &["n 3"]), "ReduceSum 1");
}

#[test]
fn a_product_of_too_many_axes_is_left_to_the_op() {
    assert_eq!(calls("abcdefgh,abcdefgh->abcdefg", &["2 2 2 2 2 2 2 2"; 2]), "Einsum 1");
}

#[test]
fn bad_equations_are_refused() {
    assert_refused(einsum("ij,j", &["2 3", "3 4"]), &["input 1 has rank 2, and its term has 1 letters"]);
    assert_refused(einsum("ii", &["2 3"]), &["a diagonal has sides of 2 and 3"]);
    assert_refused(einsum("ij,ij->", &["2 3", "3 2"]), &["Einsum"]);
}
