//! Tensors that no kernel has filled.

use std::cell::RefCell;

use opkiln::ErrorKind::Invalid;
use opkiln::{Gpu, Result, Tensor, ops};

use crate::interop::own_device;
use crate::{assert_error, gpu, host, words};

/// Leaves another tensor's values in the pool.
fn litter(gpu: &Gpu) {
    drop([(); 4].map(|()| words(gpu, &[99, 99])));
}

#[track_caller]
fn assert_unfilled(x: &Tensor<u32>, cause: &str) {
    assert_error(x.to_vec(), Invalid, &["holds no values", cause]);
    assert_error(ops::bitwise_not(x), Invalid, &["BitwiseNot", "holds no values", cause]);
    assert_error(ops::BitwiseNot::new().run_into(x, x), Invalid, &[cause]);
    assert_error(ops::reshape(x, &[1, 2]).unwrap().to_vec(), Invalid, &[cause]);
    assert_error(ops::Identity::new().run_into(x, &words(x.gpu(), &[0, 0])), Invalid, &[cause]);
}

#[test]
fn a_plans_output_holds_nothing_until_it_runs() {
    let gpu = gpu();
    litter(&gpu);
    let x = words(&gpu, &[1, 2]);
    let first = gpu.capture(|| ops::bitwise_not(&x)).unwrap();
    assert_unfilled(first.output(), "plan has not run");
    let second = || ops::bitwise_xor(first.output(), &x);
    gpu.explain(second).unwrap();
    gpu.warm_up(second).unwrap();
    let second = gpu.capture(second).unwrap();
    assert_error(second.run(), Invalid, &["plan has not run"]);
    assert_unfilled(second.output(), "plan has not run");
    first.run().and_then(|()| second.run()).unwrap();
    assert_eq!(second.output().to_vec().unwrap(), [!0, !0]);
}

#[test]
fn what_is_kept_from_a_trace_holds_nothing_until_it_is_written() {
    let gpu = gpu();
    litter(&gpu);
    let (x, kept) = (words(&gpu, &[1, 2]), RefCell::new(Vec::new()));
    let keep = || -> Result<()> { ops::bitwise_not(&x).map(|y| kept.borrow_mut().push(y)) };
    gpu.warm_up(keep).unwrap();
    gpu.explain(keep).unwrap();
    gpu.capture(|| keep().and_then(|()| x.to_vec())).unwrap_err();
    for (y, cause) in kept.take().iter().zip(["warm_up", "explain", "capture that failed"]) {
        assert_unfilled(y, cause);
        match cause {
            "explain" => y.write(&[!1, !2]).unwrap(),
            _ => ops::BitwiseNot::new().run_into(&x, y).unwrap(),
        }
        assert_eq!(y.to_vec().unwrap(), [!1, !2]);
    }
    drop(x);
    assert_eq!(gpu.memory().in_use, 0);
}

#[test]
fn another_thread_cannot_compute_from_a_captured_tensor() {
    let gpu = gpu();
    litter(&gpu);
    let x = words(&gpu, &[1, 2]);
    let plan = gpu.capture(|| {
        let y = ops::bitwise_not(&x)?;
        std::thread::scope(|scope| scope.spawn(|| assert_unfilled(&y, "plan has not run")).join().unwrap());
        Ok(y)
    });
    plan.unwrap().run().unwrap();
}

#[test]
fn an_exported_output_is_the_buffer_that_the_plan_writes() {
    let (device, queue) = own_device();
    let gpu = host::gpu(&device, &queue).unwrap();
    litter(&gpu);
    let (x, mut exported) = (words(&gpu, &[1, 2]), Vec::new());
    let plan = gpu.capture(|| {
        let early = ops::bitwise_not(&x)?;
        exported.push(host::buffer(&early)?.buffer.clone());
        (0..4).try_fold(early, |y, _| ops::bitwise_not(&y))
    });
    let plan = plan.unwrap();
    exported.push(host::buffer(plan.output()).unwrap().buffer.clone());
    let contents = |buffer| host::tensor::<u32>(&gpu, buffer, 0, [2]).unwrap().to_vec().unwrap();
    assert_eq!(exported.iter().map(contents).collect::<Vec<_>>(), [[0, 0]; 2]);
    plan.run().unwrap();
    assert_eq!(exported.iter().map(contents).collect::<Vec<_>>(), [[!1, !2]; 2]);
}
