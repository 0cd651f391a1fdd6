use awkward::crate_::{Match, match_};
use opkiln::conformance::Runner;
use opkiln::dynamic::Args;
use opkiln::{Gpu, Result, Tensor};

#[test]
fn keywords_work_as_names() -> Result<()> {
    let gpu = Gpu::new()?;
    let x = Tensor::from_slice(&gpu, &[1, 2], [2, 1])?;
    assert_eq!(match_(&x, 5)?.to_vec()?, [6, 7]);
    let op = Match::new().struct_(2).run_(30).enum_(match_::Enum::Self_).loop_(&x);
    assert_eq!(op.run_all(&x, 5)?.fn_.to_vec()?, [142, 144]);

    let by_name = Runner::new(gpu.clone(), awkward::DYNAMIC).op("org.crate.Match").unwrap();
    let args = Args::new().input("type", &x).input("self", 5).attribute("enum", "a \"b\" `c` */");
    assert_eq!(by_name.run(&gpu, &args)?[0].typed::<i32>()?.to_vec()?, [6, 7]);
    Ok(())
}

#[test]
fn the_names_of_the_prelude_work_too() -> Result<()> {
    let x = Tensor::<f32>::zeros(&Gpu::new()?, [2, 3])?;
    assert_eq!(awkward::Option_::new().default_(awkward::option::DefaultKind::Some).run(&x)?.shape(), [6]);
    Ok(())
}

#[test]
fn a_call_by_name_says_which_feature_is_missing() {
    let refusal = |name| opkiln::dynamic::op(name).unwrap_err().to_string();
    for (name, feature) in [("TopK", "index"), ("ai.onnx.TopK", "index"), ("com.microsoft.MatMulNBits", "llm")] {
        assert!(refusal(name).ends_with(&format!("enable opkiln's feature `{feature}`")), "{}", refusal(name));
    }
    assert!(!refusal("com.microsoft.TopK").contains("feature"));
}

#[test]
fn text_stays_text() -> Result<()> {
    let gpu = Gpu::new()?;
    let x = Tensor::scalar(&gpu, 13u32)?;
    let refusal = match_(&x, -1).unwrap_err().to_string();
    assert!(refusal.starts_with("Match: \"); panic!(\"%s \\n } é -1"), "{refusal}");
    assert_eq!(match_(&x, 0)?.to_vec().unwrap_err().to_string(), "Match: \"} // é\n{0}");
    let step = &gpu.explain(|| match_(&x, 0))?[0];
    assert_eq!((step.variant(), step.pass()), ("\"*/ é", "if"));
    assert!(step.wgsl().contains("an élément. \"# Quotes stay text. \"##"));
    Ok(())
}
