//! What a plan's tensors hold from run to run, and how many buffers they take.

use opkiln::ErrorKind::{Invalid, OutOfMemory};
use opkiln::{Gpu, Plan, Tensor, ops};

use crate::interop::own_device;
use crate::{assert_error, both_modes, gpu, host, words};

/// Adds 5 to a tensor of zeros, and to one of 100.
fn accumulators(gpu: &Gpu) -> Plan<[Tensor<u32>; 2]> {
    let five = words(gpu, &[5]);
    let body = || {
        let sums = [Tensor::zeros(gpu, [1])?, words(gpu, &[100])];
        sums.iter().try_for_each(|sum| ops::Add::new().run_into(sum, &five, sum)).map(|()| sums)
    };
    gpu.capture(body).unwrap()
}

fn sums(plan: &Plan<[Tensor<u32>; 2]>) -> [u32; 2] {
    plan.output().each_ref().map(|sum| sum.to_vec().unwrap()[0])
}

#[test]
fn what_a_capture_made_starts_each_run_as_it_was_made() {
    for gpu in both_modes() {
        let plan = accumulators(&gpu);
        assert_eq!(sums(&plan), [0, 100]);
        assert!(plan.steps().iter().all(|step| step.op() != "Tensor" || step.pass() == "copy"));
        (0..3).for_each(|_| plan.run().unwrap());
        assert_eq!(sums(&plan), [5, 105]);

        plan.output()[0].write(&[20]).unwrap();
        ops::Identity::new().run_into(&words(&gpu, &[30]), &plan.output()[1]).unwrap();
        plan.run().unwrap();
        assert_eq!(sums(&plan), [25, 35]);
        plan.run().unwrap();
        assert_eq!(sums(&plan), [5, 105]);
    }
    let plan = accumulators(&gpu());
    (0..2).for_each(|_| assert_eq!(plan.profile().unwrap().len(), plan.steps().len()));
    assert_eq!(sums(&plan), [5, 105]);
}

#[test]
fn each_recording_starts_afresh_too() {
    let (device, queue) = own_device();
    let plan = accumulators(&host::gpu(&device, &queue).unwrap());
    for _ in 0..2 {
        let mut encoder = device.create_command_encoder(&Default::default());
        (0..2).for_each(|_| host::record(&plan, &mut encoder.begin_compute_pass(&Default::default())).unwrap());
        queue.submit([encoder.finish()]);
    }
    assert_eq!(sums(&plan), [5, 105]);
}

#[test]
fn what_was_made_before_the_capture_carries_over() {
    let gpu = gpu();
    let (sum, five) = (words(&gpu, &[0]), words(&gpu, &[5]));
    let plan = gpu.capture(|| ops::Add::new().run_into(&sum, &five, &sum)).unwrap();
    (0..3).for_each(|_| plan.run().unwrap());
    assert_eq!(sum.to_vec().unwrap(), [15]);
}

#[test]
fn work_on_another_gpu_is_refused_in_a_capture() {
    let (ours, theirs) = (gpu(), gpu());
    let x = words(&theirs, &[1]);
    let plan = theirs.capture(|| ops::bitwise_not(&x)).unwrap();
    assert_error(ours.capture(|| ops::bitwise_not(&x)), Invalid, &["BitwiseNot", "another device"]);
    assert_error(ours.explain(|| ops::BitwiseNot::new().run_into(&x, &x)), Invalid, &["another device"]);
    assert_error(ours.capture(|| plan.run()), Invalid, &["another device"]);
    assert_eq!(x.to_vec().unwrap(), [1]);
}

#[test]
fn a_life_ends_at_the_last_use() {
    use ops::bitwise_not as not;
    let shadowed = |x: &Tensor<u32>| {
        let x = not(x)?;
        let x = not(&x)?;
        let x = not(&x)?;
        let x = not(&x)?;
        let x = not(&x)?;
        let x = not(&x)?;
        let x = not(&x)?;
        not(&x)
    };
    let nested = |x: &Tensor<u32>| not(&not(&not(&not(&not(&not(&not(&not(x)?)?)?)?)?)?)?);
    for body in [shadowed, nested] {
        let gpu = gpu();
        let x = words(&gpu, &[7; 64]);
        gpu.set_memory_limit(Some(2 * 256));
        assert_error(gpu.capture(|| body(&x)), OutOfMemory, &["BitwiseNot"]);
        gpu.set_memory_limit(Some(3 * 256));
        let plan = gpu.capture(|| body(&x)).unwrap();
        plan.run().unwrap();
        assert_eq!((plan.output().to_vec().unwrap(), gpu.memory().buffers_created), (vec![7; 64], 3));
    }
}

#[test]
fn random_graphs_share_buffers_without_harm() {
    let (gpu, mut seed) = (gpu(), 1u32);
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 8) as usize % bound
    };
    let input = words(&gpu, &[3, 5, 9]);
    for _ in 0..30 {
        let nodes: Vec<_> =
            (1..40).map(|made| [below(made), made - 1 - below(made.min(3)), below(5), below(6)]).collect();
        let body = || {
            let mut values = vec![ops::bitwise_not(&input)?];
            for &[a, b, kind, _] in &nodes {
                let (a, b) = (&values[a], &values[b]);
                values.push(match kind {
                    0 => ops::Sub::new().run_into(a, b, b).map(|()| b.clone())?,
                    1 => ops::bitwise_not(b)?,
                    _ => ops::add(a, b)?,
                });
            }
            Ok(values.into_iter().skip(1).zip(&nodes).filter(|(_, node)| node[3] == 0).map(|(x, _)| x).collect())
        };
        let read = |tensors: &Vec<Tensor<u32>>| tensors.iter().map(|x| x.to_vec().unwrap()).collect::<Vec<_>>();
        let plan = gpu.capture(body).unwrap();
        (0..2).for_each(|_| plan.run().unwrap());
        assert_eq!(read(plan.output()), read(&body().unwrap()));
    }
}
