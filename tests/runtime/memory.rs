use opkiln::ErrorKind::OutOfMemory;
use opkiln::{Tensor, ops};

use crate::{assert_error, gpu};

#[test]
fn memory_can_be_seen_bounded_and_trimmed() {
    let gpu = gpu();
    gpu.set_memory_limit(Some(5 << 19));
    let a = Tensor::<u32>::zeros(&gpu, [1 << 18]).unwrap();
    let b = ops::bitwise_not(&a).unwrap();
    assert_error(ops::bitwise_not(&b), OutOfMemory, &["BitwiseNot", "1048576", "2097152", "2621440"]);
    drop(a);
    assert_eq!((gpu.memory().in_use, gpu.memory().idle, gpu.memory().peak), (1 << 20, 1 << 20, 2 << 20));
    // Idle memory of another size makes way.
    let c = Tensor::<u32>::zeros(&gpu, [3 << 17]).unwrap();
    assert_eq!(gpu.memory().idle, 0);
    drop(c);
    gpu.trim();
    assert_eq!((gpu.memory().in_use, gpu.memory().idle), (1 << 20, 0));
    assert_eq!(b.to_vec().unwrap(), vec![!0; 1 << 18]);
}
