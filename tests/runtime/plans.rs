use opkiln::ErrorKind::Invalid;
use opkiln::{Tensor, ops};

use crate::{assert_error, both_modes, gpu, words};

#[test]
fn a_plan_replays_with_new_input_and_reuses_its_intermediates() {
    for gpu in both_modes() {
        let input = words(&gpu, &[0; 3]);
        let plan = gpu.capture(|| (0..301).try_fold(input.clone(), |x, _| ops::bitwise_not(&x))).unwrap();
        assert_eq!((plan.steps().len(), gpu.memory().buffers_created), (301, 3));
        // No read comes between the runs, so each write must wait its turn.
        let run = |i| input.write(&[i; 3]).and_then(|()| plan.run()).and_then(|()| ops::bitwise_not(plan.output()));
        let results: Vec<_> = (0..3).map(run).collect();
        for (i, result) in (0..).zip(results) {
            assert_eq!(result.unwrap().to_vec().unwrap(), [i; 3]);
        }
    }
}

#[test]
fn a_plan_never_reuses_what_was_uploaded_or_is_still_held() {
    for gpu in both_modes() {
        let input = words(&gpu, &[0b1100]);
        let body = || {
            let held = ops::bitwise_xor(&input, &words(&gpu, &[0b1010]))?;
            Ok([held.clone(), (0..5).try_fold(held, |x, _| ops::bitwise_not(&x))?])
        };
        let plan = gpu.capture(body).unwrap();
        drop(input);
        for _ in 0..2 {
            let others: Vec<_> = (0..8).map(|_| words(&gpu, &[99])).collect();
            plan.run().unwrap();
            assert_eq!(plan.output().each_ref().map(|x| x.to_vec().unwrap()), [[0b0110], [!0b0110]]);
            assert!(others.iter().all(|other| other.to_vec().unwrap() == [99]));
        }
        drop(plan);
        assert_eq!(gpu.memory().in_use, 0);
    }
}

#[test]
fn capture_runs_nothing_and_refuses_what_would() {
    let gpu = gpu();
    let x = words(&gpu, &[1]);
    let plan = gpu.capture(|| ops::BitwiseNot::new().run_into(&x, &x)).unwrap();
    assert_error(gpu.capture(|| x.to_vec()), Invalid, &["a read", "capture"]);
    assert_error(gpu.capture(|| x.write(&[2])), Invalid, &["a write"]);
    assert_error(gpu.capture(|| plan.run()), Invalid, &["running a plan"]);
    assert_error(gpu.capture(|| gpu.capture(|| Ok(()))), Invalid, &["inside another"]);
    let panicking = || gpu.capture::<()>(|| panic!("in a capture"));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panicking)).is_err());
    assert_eq!(x.to_vec().unwrap(), [1]);
    plan.run().unwrap();
    assert_eq!(x.to_vec().unwrap(), [!1]);
}

#[test]
fn capture_leaves_other_threads_alone() {
    let gpu = gpu();
    let x = words(&gpu, &[1]);
    let elsewhere = || std::thread::scope(|scope| scope.spawn(|| ops::bitwise_not(&x)?.to_vec()).join().unwrap());
    let plan = gpu.capture(elsewhere).unwrap();
    assert_eq!((plan.output(), plan.steps().len()), (&vec![!1], 0));
}

#[test]
fn warming_up_on_another_thread_compiles_what_a_call_needs() {
    let gpu = gpu();
    let (x, theirs) = (words(&gpu, &[1; 8]), gpu.clone());
    std::thread::spawn(move || theirs.warm_up(|| ops::bitwise_not(&Tensor::<u32>::zeros(&theirs, [4])?)))
        .join()
        .unwrap()
        .unwrap();
    let warm = gpu.pipeline_count();
    assert_eq!(ops::bitwise_not(&x).unwrap().to_vec().unwrap(), [!1; 8]);
    assert_eq!(gpu.pipeline_count(), warm);
}

#[test]
fn the_profiler_takes_more_steps_than_metal_has_command_buffers() {
    let gpu = gpu();
    let x = words(&gpu, &[1]);
    let plan = gpu.capture(|| (0..4097).try_fold(x.clone(), |x, _| ops::bitwise_not(&x))).unwrap();
    assert_eq!(plan.profile().unwrap().len(), 4097);
    assert_eq!(plan.output().to_vec().unwrap(), [!1]);
}

#[test]
fn the_profiler_times_each_step() {
    let [gpu, baseline] = both_modes();
    let (small, large) = (words(&gpu, &[1]), Tensor::<u32>::zeros(&gpu, [1 << 24]).unwrap());
    let plan = gpu.capture(|| ops::bitwise_or(&large, &ops::bitwise_not(&small)?)).unwrap();
    plan.profile().unwrap();
    let times = plan.profile().unwrap();
    assert_eq!(plan.steps().iter().map(|step| step.op()).collect::<Vec<_>>(), ["BitwiseNot", "BitwiseOr"]);
    assert!(times.len() == 2 && times[1] > times[0], "{times:?}");
    let plan = baseline.capture(|| ops::bitwise_not(&words(&baseline, &[1]))).unwrap();
    assert_error(plan.profile(), opkiln::ErrorKind::Unsupported, &["TIMESTAMP_QUERY"]);
}
