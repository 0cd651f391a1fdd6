use opkiln::ErrorKind::Invalid;
use opkiln::texture::{Filter, ToTensor, ToTexture, Yuv};
use opkiln::{Tensor, ops};
use reference::texture::resized;

use super::devices;
use super::drawing::Canvas;
use super::pictures::Picture;
use super::reading::check;
use crate::host::wgpu::TextureFormat::{Bgra8Unorm, Rgba8Unorm};
use crate::{assert_error, both_modes, host, words};

#[test]
fn a_plan_follows_a_camera_and_a_swap_chain() {
    for gpu in devices() {
        let frames = [1, 2, 3].map(|seed| Picture::nv12(&gpu, Yuv::Bt709, [18, 10], seed));
        let screens = [(); 3].map(|()| Canvas::new(&gpu, Rgba8Unorm, [7, 5]));
        let draw = || ToTexture::new().run(&ToTensor::new(7, 5).run::<f32>(&frames[0].texture)?, &screens[0].1);
        let mut plan = gpu.capture(draw).unwrap();
        // No run is submitted before the last is queued.
        for (frame, screen) in [(1, 2), (0, 1), (2, 0)] {
            plan.swap_texture(&frames[0].texture, &frames[frame].texture).unwrap();
            plan.swap_texture(&screens[0].1, &screens[screen].1).unwrap();
            plan.run().unwrap();
        }
        let shows = |screen: usize, frame: usize| {
            let wanted = |at| Some(resized(Filter::Linear, |x, y| frames[frame].color(x, y), [18, 10], [7, 5], at));
            screens[screen].check("a swapped screen", wanted);
        };
        [(2, 1), (1, 0), (0, 2)].into_iter().for_each(|(screen, frame)| shows(screen, frame));

        plan.swap_texture(&screens[0].1, &screens[1].1).unwrap();
        let (device, queue) = host::device(&gpu).unwrap();
        let mut encoder = device.create_command_encoder(&Default::default());
        host::record(&plan, &mut encoder.begin_compute_pass(&Default::default())).unwrap();
        queue.submit([encoder.finish()]);
        shows(1, 2);
    }
}

#[test]
fn a_swap_that_fails_leaves_the_plan_as_it_was() {
    let [gpu, other] = devices();
    let picture = |gpu, format, size| Picture::new(gpu, format, size, 5);
    let frame = Picture::new(&gpu, Rgba8Unorm, [4, 4], 1);
    let mut plan = gpu.capture(|| ToTensor::new(4, 4).run::<f32>(&frame.texture)).unwrap();
    let mut swap = |other| plan.swap_texture(&frame.texture, &other);
    assert_error(swap(picture(&gpu, Rgba8Unorm, [4, 5]).texture), Invalid, &["4x5", "4x4"]);
    assert_error(swap(picture(&gpu, Bgra8Unorm, [4, 4]).texture), Invalid, &["Bgra8Unorm", "Rgba8Unorm"]);
    assert_error(swap(picture(&other, Rgba8Unorm, [4, 4]).texture), Invalid, &["another device"]);
    assert_error(swap(Canvas::new(&gpu, Rgba8Unorm, [4, 4]).1), Invalid, &["TEXTURE_BINDING"]);
    let gone = picture(&gpu, Rgba8Unorm, [4, 4]);
    gone.first.texture.destroy();
    assert_error(swap(gone.texture.clone()), Invalid, &["destroyed"]);
    assert_error(plan.swap_texture(&gone.texture, &frame.texture), Invalid, &["the capture used"]);
    plan.run().unwrap();
    check(plan.output(), false, "the first frame", |[x, y]| frame.color(x, y));
}

#[test]
fn tensors_are_swapped_with_their_views_and_kept_alive() {
    for gpu in both_modes() {
        let [a, b, out] = [[1, 2], [4, 8], [0, 0]].map(|values| words(&gpu, &values));
        let body = || {
            let made = words(&gpu, &[16, 32]);
            ops::BitwiseXor::new().run_into(&made, &b, &made)?;
            ops::BitwiseXor::new().run_into(&made, &a, &out)?;
            Ok((ops::bitwise_not(&ops::reshape(&a, &[2, 1])?)?, made))
        };
        let mut plan = gpu.capture(body).unwrap();
        let run = |plan: &opkiln::Plan<(Tensor<u32>, _)>, out: &Tensor<u32>| {
            plan.run().unwrap();
            [plan.output().0.to_vec().unwrap(), out.to_vec().unwrap()]
        };
        plan.swap_tensor(&a, &b).unwrap();
        assert_eq!(run(&plan, &out), [[!4, !8], [16, 32]]);
        plan.swap_tensor(&b, &words(&gpu, &[64, 64])).unwrap();
        let second = words(&gpu, &[9, 9]);
        plan.swap_tensor(&out, &second).unwrap();
        assert_eq!(run(&plan, &second), [[!4, !8], [84, 104]]);
        assert_eq!(out.to_vec().unwrap(), [16, 32]);

        let (result, made) = plan.output().clone();
        assert_error(plan.swap_tensor(&a, &second), Invalid, &["also uses"]);
        assert_error(plan.swap_tensor(&a, &made), Invalid, &["also uses"]);
        assert_error(plan.swap_tensor(&out, &b), Invalid, &["also uses"]);
        assert_error(plan.swap_tensor(&a, &result), Invalid, &["[2, 1]", "[2]"]);
        assert_error(plan.swap_tensor(&made, &a), Invalid, &["made before"]);
        let unfilled = gpu.capture(|| ops::bitwise_not(&a)).unwrap();
        plan.swap_tensor(&a, unfilled.output()).unwrap();
        assert_error(plan.run(), Invalid, &["no values"]);
        plan.swap_tensor(&a, &a).unwrap();
        assert_eq!(run(&plan, &second), [[!1, !2], [81, 98]]);
    }
}
