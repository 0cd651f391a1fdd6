use opkiln::{Tensor, ops};

use crate::{both_modes, words};

#[test]
fn one_tensor_as_both_inputs_and_the_output() {
    for gpu in both_modes() {
        for len in [1, 8, 20_001] {
            let values: Vec<u32> = (0..len).map(|i| i % 5).collect();
            let (x, shift) = (words(&gpu, &values), ops::BitShift::new(ops::bit_shift::Direction::Left));
            let expected: Vec<u32> = values.iter().map(|x| x << x).collect();
            assert_eq!(shift.run(&x, &x).unwrap().to_vec().unwrap(), expected);
            shift.run_into(&x, &x, &x).unwrap();
            assert_eq!(x.to_vec().unwrap(), expected);
        }
    }
}

#[test]
fn clones_see_each_others_writes() {
    for gpu in both_modes() {
        let (x, out) = (words(&gpu, &[1, 2]), Tensor::zeros(&gpu, [2]).unwrap());
        ops::BitwiseNot::new().run_into(&x, &out.clone()).unwrap();
        ops::BitwiseXor::new().run_into(&out, &x, &x).unwrap();
        assert_eq!([out.to_vec().unwrap(), x.to_vec().unwrap()], [[!1, !2], [!0, !0]]);
    }
}
