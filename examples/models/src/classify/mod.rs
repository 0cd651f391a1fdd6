//! The command `classify`: what a picture shows.

mod model;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageReader, RgbImage};
use opkiln::{Gpu, Tensor, ops};

use crate::weights::Weights;
use crate::{Common, bench};
use model::ResNet;

const REPOSITORY: &str = "timm/resnet18.a1_in1k";
const SIDE: usize = 224;
/// The share of the shorter side that the model sees.
const CROP: f64 = 0.95;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

#[derive(Args)]
#[command(group(ArgGroup::new("task").required(true)))]
pub struct Options {
    /// A JPEG or PNG file
    #[arg(group = "task")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub fn run(Options { picture, common }: &Options) -> Result<()> {
    let read = |path: &PathBuf| read_centre(path).with_context(|| format!("can't read {}", path.display()));
    let picture = picture.as_ref().map(read).transpose()?;
    let gpu = Gpu::new()?;
    let model = ResNet::load(&gpu, common.weights(REPOSITORY)?)?;
    let Some(picture) = picture else {
        return if common.check { check(&gpu, &model) } else { time(&gpu, &model, common.profile) };
    };
    let logits = model.forward(&pixels(&gpu, &picture)?)?;
    let (probabilities, classes) = ops::top_k(&ops::softmax(&logits)?, 5)?;
    let labels: Vec<_> = include_str!("labels.txt").lines().collect();
    for (probability, class) in probabilities.to_vec()?.into_iter().zip(classes.to_vec()?) {
        println!("{:5.1}%  {}", 100.0 * probability, labels[class as usize]);
    }
    Ok(())
}

/// The picture's central square, upright and at the model's size.
fn read_centre(path: &Path) -> Result<RgbImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let picture = DynamicImage::from_decoder(decoder)?.into_rgb8();
    let (width, height) = picture.dimensions();
    let side = (f64::from(width.min(height)) * CROP).ceil() as u32;
    let square = imageops::crop_imm(&picture, (width - side) / 2, (height - side) / 2, side, side);
    let mut square = DynamicImage::from(imageops::resize(&*square, SIDE as u32, SIDE as u32, FilterType::CatmullRom));
    square.apply_orientation(orientation);
    Ok(square.into_rgb8())
}

fn pixels(gpu: &Gpu, picture: &RgbImage) -> opkiln::Result<Tensor<f32>> {
    let plane = |c: usize| picture.pixels().map(move |pixel| (f32::from(pixel[c]) / 255.0 - MEAN[c]) / DEVIATION[c]);
    Tensor::from_slice(gpu, &(0..3).flat_map(plane).collect::<Vec<_>>(), [1, 3, SIDE, SIDE])
}

fn check(gpu: &Gpu, model: &ResNet) -> Result<()> {
    const MAX_ERROR: f32 = 1e-3;
    let picture = image::load_from_memory(include_bytes!("../../reference/clock.png"))?.into_rgb8();
    let expected: Vec<f32> = serde_json::from_str(include_str!("../../reference/classify.json"))?;
    let logits = model.forward(&pixels(gpu, &picture)?)?.to_vec()?;
    let errors = logits.iter().zip(&expected).map(|(ours, theirs)| (ours - theirs).abs());
    let error = errors.max_by(f32::total_cmp).unwrap_or(f32::NAN);
    println!("largest logit error against PyTorch: {error:.1e}");
    ensure!(error <= MAX_ERROR, "that is over {MAX_ERROR}");
    Ok(())
}

fn time(gpu: &Gpu, model: &ResNet, with_profile: bool) -> Result<()> {
    bench::print_adapter(gpu);
    for count in [1, 32] {
        let pixels = Weights::random().tensor(gpu, "pixels", &[count, 3, SIDE, SIDE])?;
        bench::time(&format!("resnet18-{count}"), &gpu.capture(|| model.forward(&pixels))?, with_profile)?;
    }
    Ok(())
}
