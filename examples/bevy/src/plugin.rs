//! Runs a compiled model on a camera's image in every frame, on Bevy's own device. No pixel goes through the CPU.

use bevy::prelude::*;
use bevy::render::extract_resource::{ExtractResource, ExtractResourcePlugin};
use bevy::render::render_asset::RenderAssets;
use bevy::render::render_resource::{TextureFormat, TextureId, TextureUsages};
use bevy::render::renderer::{RenderAdapter, RenderDevice, RenderGraph, RenderGraphSystems, RenderQueue};
use bevy::render::texture::GpuImage;
use bevy::render::{RenderApp, RenderStartup};
use opkiln::texture::{Fit, ToTensor, ToTexture, Transfer};
use opkiln::{Gpu, Plan, wgpu30};

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

pub struct ModelPlugin;

impl Plugin for ModelPlugin {
    fn build(&self, app: &mut App) {
        app.add_plugins(ExtractResourcePlugin::<ModelImages>::default());
        // By then Bevy has submitted what the cameras drew. So the result is on the screen one frame later.
        let run = run_model.in_set(RenderGraphSystems::Finish).run_if(resource_exists::<ModelImages>);
        app.sub_app_mut(RenderApp).add_systems(RenderStartup, load_model).add_systems(RenderGraph, run);
    }
}

/// Have a camera draw to `input`, and show `output` wherever an image can be shown.
#[derive(Resource, Clone, ExtractResource)]
#[extract_app(RenderApp)]
pub struct ModelImages {
    pub input: Handle<Image>,
    pub output: Handle<Image>,
}

impl ModelImages {
    pub fn new(images: &mut Assets<Image>, UVec2 { x, y }: UVec2) -> Self {
        let input = Image::new_target_texture(x, y, TextureFormat::Rgba8UnormSrgb, None);
        // A kernel can't write an sRGB format, so this one holds linear light.
        let mut output = Image::new_target_texture(x, y, TextureFormat::Rgba16Float, None);
        output.texture_descriptor.usage |= TextureUsages::STORAGE_BINDING;
        Self { input: images.add(input), output: images.add(output) }
    }
}

#[derive(Resource)]
struct Runner {
    gpu: Gpu,
    model: Outline,
    /// With the textures that it was captured for. Bevy makes new ones when an image changes.
    plan: Option<([TextureId; 2], Plan<()>)>,
}

fn load_model(
    mut commands: Commands,
    adapter: Res<RenderAdapter>,
    device: Res<RenderDevice>,
    queue: Res<RenderQueue>,
) -> Result {
    let gpu = wgpu30::gpu_with_adapter(&adapter, device.wgpu_device(), &queue)?;
    let model = Outline::from_bytes(&gpu, include_bytes!("../../outline.onnx"))?;
    commands.insert_resource(Runner { gpu, model, plan: None });
    Ok(())
}

fn capture(Runner { gpu, model, .. }: &Runner, input: &GpuImage, output: &GpuImage) -> opkiln::Result<Plan<()>> {
    let (input, output) = (wgpu30::texture(gpu, &input.texture)?, wgpu30::texture(gpu, &output.texture)?);
    let prepare = ToTensor::new(640, 480).fit(Fit::Letterbox);
    let show = ToTexture::new().placement(prepare.placement(&input)?).transfer(Transfer::SrgbToLinear);
    gpu.capture(|| show.run(&model.run(&prepare.run(&input)?)?.drawing, &output))
}

fn run_model(mut runner: ResMut<Runner>, handles: Res<ModelImages>, images: Res<RenderAssets<GpuImage>>) -> Result {
    let (Some(input), Some(output)) = (images.get(&handles.input), images.get(&handles.output)) else {
        return Ok(());
    };
    let textures = [input.texture.id(), output.texture.id()];
    let plan = match runner.plan.take() {
        Some((captured, plan)) if captured == textures => plan,
        _ => capture(&runner, input, output)?,
    };
    plan.run()?;
    runner.gpu.flush()?;
    runner.plan = Some((textures, plan));
    Ok(())
}
