//! Files that are no sound model.

use std::fs;

use opkiln_onnx::Model;

use crate::proto::*;
use crate::{assert_refused, assert_says, compile, compiler, folder, save};

fn adding(weight: Message) -> Message {
    model(21, graph([port("x", F32, "20")], [node("Add", "x w", "y")], "y").holding([weight]))
}

#[test]
fn what_stands_in_for_a_model_is_named() {
    assert_refused("", &["model.onnx: the file is empty"]);
    assert_refused(
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
        &["Git LFS pointer", "git lfs pull"],
    );
    assert_refused("<!DOCTYPE html><title>Sign in</title>", &["a web page"]);
    assert_refused(b"\x89PNG\r\n\x1a\n", &["corrupt"]);
    assert_says(&compile(Model::new("Model", "none.onnx")).unwrap_err(), &["none.onnx: can't read the file"]);
    assert_says(&compile(Model::new("Model", folder())).unwrap_err(), &["not a file"]);
}

#[test]
fn a_file_that_is_cut_off_anywhere_says_so() {
    let (whole, folder) = (adding(floats("w", &[20], [1.0; 20])).0, folder());
    let part = |length: usize| {
        let path = folder.join(format!("{length}.onnx"));
        fs::write(&path, &whole[..length]).unwrap();
        Model::new(&format!("M{length}"), path)
    };
    let mut compiled =
        (1..=whole.len()).map(part).fold(compiler(), |all, one| all.with(one)).compile_with(false).unwrap();
    compiled.models.pop().unwrap().unwrap();
    compiled.models.into_iter().for_each(|result| assert_says(&result.unwrap_err().to_string(), &["cut off"]));
}

#[test]
fn a_weight_must_fill_its_shape() {
    assert_refused(adding(floats("w", &[20], [1.0; 19])), &["the tensor \"w\"", "takes 80 bytes, and it has 76"]);
    assert_refused(adding(floats("w", &[-20], [1.0; 20])), &["the tensor \"w\"", "[-20]"]);
    assert_refused(adding(floats("w", &[1 << 40, 1 << 40], [])), &["the tensor \"w\"", "corrupt"]);
}

#[test]
fn external_data_must_be_there_and_whole() {
    let folder = folder();
    let message = || compile(save(&folder, adding(external("w", &[20], "w.bin")))).unwrap_err();
    assert_says(&message(), &["the tensor \"w\"", "can't read", "w.bin"]);
    fs::write(folder.join("w.bin"), [0; 79]).unwrap();
    assert_says(&message(), &["w.bin", "cut off"]);
    fs::write(folder.join("w.bin"), format!("{:80}", "version https://git-lfs.github.com/spec/v1")).unwrap();
    assert_says(&message(), &["w.bin", "Git LFS"]);
}

#[test]
fn external_data_stays_in_the_models_folder() {
    let (outer, message) = (folder(), "outside the model's folder");
    let inner = outer.join("inner");
    fs::create_dir_all(inner.join("data")).unwrap();
    [outer.join("w.bin"), inner.join("data/w.bin")].iter().for_each(|path| fs::write(path, [0; 80]).unwrap());
    let at = |location: &str| compile(save(&inner, adding(external("w", &[20], location))));
    assert!(at("./data/w.bin").is_ok());
    for location in ["../w.bin", "data/../../w.bin", "..\\w.bin", "C:w.bin", outer.join("w.bin").to_str().unwrap()] {
        assert_says(&at(location).unwrap_err(), &[message]);
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../w.bin", inner.join("link.bin")).unwrap();
        assert_says(&at("link.bin").unwrap_err(), &[message]);
    }
}

#[test]
fn a_graph_must_hang_together() {
    let of = |nodes: Vec<Message>| model(21, graph([port("x", F32, "2")], nodes, "y"));
    let cycle = vec![node("Add", "x b", "a"), node("Neg", "a", "b"), node("Neg", "b", "y")];
    assert_refused(of(cycle), &["a cycle of 2 nodes", "\"a\"", "\"b\""]);
    assert_refused(of(vec![node("Neg", "z", "y")]), &["at the node \"y\"", "gives the value \"z\""]);
    assert_refused(of(vec![node("Neg", "x", "y"), node("Abs", "x", "y")]), &["\"y\" is given twice"]);
    assert_refused(of(vec![node("Neg", "x", "y").domain("com.example")]), &["no opset of the domain \"com.example\""]);
}
