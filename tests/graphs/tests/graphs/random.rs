//! `OPKILN_SEED` picks other graphs.

use opkiln::dynamic::{AnyTensor, Args};
use opkiln::{DType, Gpu, Result, Tensor};
use opkiln_graphs::DYNAMIC;
use opkiln_graphs::random::{COUNT, Graph, Operand, Rng};

use crate::{assert_close, cast, devices, noise, run, tolerance};

const TRIALS: usize = 20;

fn named(dtype: &str) -> DType {
    *DType::ALL.iter().find(|own| own.name() == dtype).unwrap()
}

fn one_by_one(graph: &Graph, gpu: &Gpu, inputs: &[AnyTensor]) -> Result<Vec<AnyTensor>> {
    let mut values = inputs.to_vec();
    for call in &graph.calls {
        let (ports, mut args) = (DYNAMIC.iter().find(|op| op.name() == call.op).unwrap().inputs(), Args::new());
        for (i, operand) in call.operands.iter().enumerate() {
            let tensor = match *operand {
                Operand::Value(value) => values[value].clone(),
                Operand::Number(number) => cast(&Tensor::from_slice(gpu, &[number], [])?.into(), named(graph.dtype)),
            };
            args = args.input(ports[i.min(ports.len() - 1)].name(), tensor);
        }
        let args = match (call.op, call.to) {
            ("ReduceSum", _) => args.input("axes", [-1]),
            (_, Some(dtype)) => args.attribute("to", named(dtype)),
            _ => args,
        };
        values.extend(run(call.op, gpu, &args)?);
    }
    Ok(graph.outputs.iter().map(|value| values[*value].clone()).collect())
}

#[test]
fn random_graphs_agree_with_their_calls() {
    let (first, mut compared) = (env!("FIRST_SEED").parse::<u64>().unwrap(), 0);
    for (gpu, seed) in devices().iter().flat_map(|gpu| (first..first + COUNT).map(move |seed| (gpu, seed))) {
        let (graph, mut rng) = (Graph::new(seed), Rng(seed + 1));
        for trial in 0..TRIALS {
            let side = rng.pick(&[0, 1, 3, 4, 4, 8, 8, 8]);
            let whole = [rng.pick(&[1, 2]), rng.pick(&[0, 1, 1, 3, 3, 3, 40]), side, side];
            let mut input = |_| {
                let mut shape = whole.map(|length| if rng.below(2 + trial % 8) == 0 { 1 } else { length }).to_vec();
                shape.drain(..rng.pick(&[0, 0, 0, 1, 2, 2, 3, 4]).min(trial / 4));
                noise(gpu, &mut rng, named(graph.dtype), &shape)
            };
            let inputs: Vec<_> = (0..graph.inputs).map(&mut input).collect();
            let case =
                format!("{}\nwith {:?}", graph.manifest(), inputs.iter().map(AnyTensor::shape).collect::<Vec<_>>());
            let args = inputs.iter().enumerate().fold(Args::new(), |args, (i, own)| args.input(&format!("v{i}"), own));
            match (run(&format!("Random{seed}"), gpu, &args), one_by_one(&graph, gpu, &inputs)) {
                (Ok(got), Ok(want)) => {
                    for ((got, want), value) in got.iter().zip(&want).zip(&graph.outputs) {
                        assert_close(
                            got,
                            want,
                            if graph.is_exact[*value] { 0.0 } else { 4.0 * tolerance(want.dtype()) },
                            &case,
                        );
                    }
                    compared += 1;
                }
                (got, want) => assert_eq!(got.err().map(|own| own.kind()), want.err().map(|own| own.kind()), "{case}"),
            }
        }
    }
    assert!(compared > COUNT as usize * TRIALS, "only {compared} calls were valid");
}
