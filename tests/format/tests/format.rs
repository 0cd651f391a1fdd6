//! Each of upstream's keys has the meaning that docs/manifest-format.md gives it.

use opkiln::conformance::Runner;
use opkiln::{Element, ErrorKind, Gpu, Result, Tensor};
use opkiln_format as ops;

fn list<T: Element>(gpu: &Gpu, values: &[T]) -> Tensor<T> {
    Tensor::from_slice(gpu, values, [values.len()]).unwrap()
}

fn values<T: Element>(result: Result<Tensor<T>>) -> Vec<T> {
    result.unwrap().to_vec().unwrap()
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let error = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn a_variant_is_superseded_only_by_one_that_is_eligible_and_not_demoted() {
    let x = list(&Gpu::new().unwrap(), &[77u32]);
    // The other's guard is false, true, true but demoted, and a division by zero.
    assert_eq!([1, 2, 3, 4].map(|n| values(ops::Choose::new().n(n).run(&x))[0]), [1, 2, 1, 1]);
    assert_eq!(ops::choose(&x).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn families_are_written_out_in_order() {
    let gpu = Gpu::new().unwrap();
    let x = list(&gpu, &[77u32]);
    let taken = [10, 15, 20, 25, 99, 30, 31].map(|n| values(ops::Choose::new().n(n).run(&x))[0]);
    assert_eq!(taken, [10, 15, 20, 25, 20, 77, 31]);
    let variants = ops::DYNAMIC.iter().find(|op| op.name() == "Choose").unwrap().variants(&gpu);
    assert_eq!(variants, ["early", "grid_20", "grid_25", "grid_10", "grid_15", "late", "with", "without"]);
}

#[test]
fn groups_repeat_and_nest() {
    let x = list(&Gpu::new().unwrap(), &[3u32]);
    assert_eq!([0, 1, 2].map(|n| values(ops::Rounds::new().n(n).run(&x))[0]), [389, 30489, 30416789]);
}

#[test]
fn a_count_folds_over_the_axes_that_arent_pinned() {
    use ops::grid::Pin;
    let x = list(&Gpu::new().unwrap(), &[0u32]);
    let grid = |pin, n| ops::Grid::new().pin(pin).n(n).run(&x);
    assert_eq!(values(grid(Pin::X, 5)), [2, 5, 1]);
    assert_eq!(values(grid(Pin::X, 70_000)), [2, 65535, 2]);
    assert_eq!(values(grid(Pin::Y, 70_000)), [65535, 2, 2]);
    assert_eq!(values(grid(Pin::Z, 5)), [5, 1, 2]);
    assert_eq!(values(grid(Pin::Xz, 5)), [2, 5, 3]);
    assert_eq!(values(grid(Pin::Stride, 70_000)), [65535, 2, 1]);
    assert_error(grid(Pin::Xz, 70_000), &["70000 workgroups"]);
}

#[test]
fn wide_ports_are_narrowed_and_widened() {
    for gpu in [Gpu::new().unwrap(), Gpu::baseline().unwrap()] {
        let run = |checked: i64, clamped: i64, natural: i64| -> Result<_> {
            let [checked, clamped, natural] = [checked, clamped, natural].map(|value| list(&gpu, &[value]));
            let (signed, unsigned) = ops::Narrow::new().natural(&natural).run(&checked, &clamped)?;
            Ok([signed.to_vec()?, unsigned.to_vec()?].concat())
        };
        let (least, most, widest) = (i32::MIN.into(), i32::MAX.into(), u32::MAX.into());
        assert_eq!(run(least, -5, widest).unwrap(), [least, -5, widest]);
        assert_eq!(run(most, most + 1, widest + 1).unwrap(), [most, most, widest]);
        assert_eq!(run(-1, least - 1, -1).unwrap(), [-1, least, 0]);
        for unfit in [most + 1, least - 1, 1 << 32] {
            assert_error(run(unfit, 0, 0), &["Narrow", "checked holds a value that doesn't fit int32"]);
        }
        let (signed, unsigned) = ops::narrow(&list(&gpu, &[-3i32]), &list(&gpu, &[i64::MIN])).unwrap();
        assert_eq!((signed.to_vec().unwrap(), unsigned.to_vec().unwrap()), (vec![-3, i32::MIN], vec![7]));
    }
}

#[test]
fn the_older_dialect_has_the_same_keys() {
    let gpu = Gpu::new().unwrap();
    assert_eq!(values(ops::older(&list(&gpu, &[21i64]), &[1])), [42]);
    let once = ops::Older::new().times(1).plus(-7).shape_of_result(&[1]);
    assert_eq!(values(once.run(&list(&gpu, &[i64::MAX]))), [i32::MAX - 7]);
}

#[test]
fn a_pass_between_a_tensor_and_itself_is_skipped() {
    let x = list(&Gpu::new().unwrap(), &[5u32]);
    assert_eq!(values(ops::alias(&x)), [506]);
    ops::Alias::new().run_into(&x, &x).unwrap();
    assert_eq!(x.to_vec().unwrap(), [505]);
}

#[test]
fn a_binding_has_its_length() {
    let gpu = Gpu::new().unwrap();
    let (long, short) = (list(&gpu, &[1u32, 2, 3, 4, 5]), list(&gpu, &[1u32, 2]));
    assert_eq!(values(ops::Lengths::new().n(4).run(&long, &long)), [3, 4]);
    assert_error(ops::lengths(&short, &long), &["Lengths", "binding a has the length 3", "has 8"]);
    assert_error(ops::Lengths::new().n(6).run(&long, &long), &["binding b has the length 6", "has 20"]);
    assert_error(ops::Lengths::new().n(-1).run(&long, &long), &["binding b", "-1"]);
}

#[test]
fn attributes_get_their_types_from_their_uses() {
    use ops::untyped::{Mode, Side};
    let x = list(&Gpu::new().unwrap(), &[0f32; 3]);
    assert_eq!(values(ops::untyped(&x)), [1.0, 3.0, 0.0, 5.0, -1.0]);
    let all = ops::Untyped::new().gain(0.5).order(&[7, 8]).mode(Mode::Shrill).side(Side::Right).keep(2).extra(3);
    assert_eq!(values(all.run(&x)), [0.5, 8.0, 11.0, 20.0, 4.0]);
    assert_eq!(values(ops::Untyped::new().gain(2).run(&x))[0], 2.0);
    assert_eq!(values(ops::Untyped::new().gain(3i64).run(&x))[0], 3.0);
}

#[test]
fn the_caller_gives_a_shape_that_the_manifest_doesnt() {
    let gpu = Gpu::new().unwrap();
    assert_eq!(values(ops::fill::<i32>(&gpu, &[2])), [0, 0]);
    let y = list(&gpu, &[0f32; 3]);
    ops::Fill::new().value(1.5).run_into(&gpu, &y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [1.5; 3]);
    assert_error(ops::Fill::new().run::<i32>(&gpu), &["Fill", "shape_of_y"]);
    assert_error(ops::fill::<i32>(&gpu, &[2, 2]), &["the rank of y is 2, not 1"]);
    assert_error(ops::Fill::new().shape_of_y(&[2]).run_into(&gpu, &y), &["[3]", "must have [2]"]);
    assert_eq!(Runner::new(gpu, ops::DYNAMIC).run_path("ops").unwrap().to_string(), "3 passed, 0 failed, 0 skipped");
}

#[test]
fn every_function_has_its_meaning() {
    let gpu = Gpu::new().unwrap();
    let x = Tensor::<i8>::zeros(&gpu, [2, 3, 5]).unwrap();
    let rows = ops::DYNAMIC.iter().find(|op| op.name() == "Functions").unwrap().variants(&gpu).len();
    assert_eq!(rows, 29);
    for row in 0..rows as i64 {
        let pair = values(ops::Functions::new().row(row).run(&x));
        assert_eq!(pair[0], pair[1], "row {row}");
    }
}

#[test]
fn a_template_prints_what_is_declared() {
    fn zeros<T: Element>(gpu: &Gpu) -> [Tensor<T>; 3] {
        [&[2, 3][..], &[4], &[7]].map(|shape| Tensor::zeros(gpu, shape).unwrap())
    }
    let gpu = Gpu::new().unwrap();
    let ([a, b, c], [d, e, f]) = (zeros::<f32>(&gpu), zeros::<u32>(&gpu));
    assert_eq!(values(ops::printed(&[&a, &b], &[5, 6], &[8])), [3, 5, 11, 0, 1, 0, 128, 0]);
    let second = ops::Printed::new().word(ops::printed::Word::Long).flag(true).shape_of_y(&[2, 4]);
    assert_eq!(values(second.clone().extra(&f).run(&[&d, &e], &[5, 6])), [3, 6, 11, 7, 4, 1, 128, 1]);

    let listed = ["(parts: [[2, 3], [4]], sizes: [5, 6], word: a, flag: false, shape_of_y: [8])", "T: uint32)"];
    assert_error(second.clone().extra(&c).run(&[&a, &b], &[5, 6]), &listed);
    assert_error(second.run(&[&d, &e], &[5, 6]), &listed);
    assert_error(ops::printed(&[&a, &b, &b], &[5, 6], &[8]), &listed);
    assert_error(ops::printed(&[&b, &a], &[5, 6], &[8]), &listed);
    assert_error(ops::printed(&[&a, &b], &[5, 7], &[8]), &["sizes = [5, 7]"]);
    assert_error(ops::printed(&[&a, &b], &[5, 6], &[9]), &listed);
}

#[test]
fn a_template_may_need_plain_integers() {
    assert_eq!(values(ops::width(&list(&Gpu::new().unwrap(), &[0u32]))), [256 + 16]);
}
