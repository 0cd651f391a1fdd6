//! Runs a compiled model on a picture in a browser, from a texture to the canvas. `page/index.html` calls this.

use opkiln::texture::{Filter, Fit, ToTensor, ToTexture};
use opkiln::{Gpu, wgpu31};
use wasm_bindgen::prelude::*;
use web_sys::{HtmlCanvasElement, ImageBitmap};
use wgpu::{TextureFormat, TextureUsages};

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

#[wasm_bindgen]
pub struct Painter {
    gpu: Gpu,
    model: Outline,
    canvas: wgpu::Surface<'static>,
}

#[wasm_bindgen]
impl Painter {
    /// Opens the browser's GPU, and loads the model from the bytes of its file.
    pub async fn open(canvas: HtmlCanvasElement, model: &[u8]) -> Result<Painter, JsError> {
        let instance = wgpu::Instance::default();
        let adapter = instance.request_adapter(&Default::default()).await?;
        let (device, queue) = adapter.request_device(&wgpu31::device_descriptor(&adapter)).await?;
        let gpu = wgpu31::gpu(&device, &queue)?;
        let canvas = instance.create_surface(wgpu::SurfaceTarget::Canvas(canvas))?;
        Ok(Self { model: Outline::from_bytes(&gpu, model)?, gpu, canvas })
    }

    /// Gives the canvas the picture's size, and draws the model's result on it.
    pub async fn paint(&self, picture: ImageBitmap) -> Result<(), JsError> {
        let picture = self.upload(picture)?;
        let screen = self.screen(picture.size())?;
        let (from, to) = (wgpu31::texture(&self.gpu, &picture)?, wgpu31::texture(&self.gpu, &screen.texture)?);

        let prepare = ToTensor::new(640, 480).fit(Fit::Letterbox).filter(Filter::Antialiased).padding([1.0]);
        let drawing = self.model.run(&prepare.run(&from)?)?.drawing;
        ToTexture::new().placement(prepare.placement(&from)?).run(&drawing, &to)?;

        // The browser takes the canvas's texture back as soon as this function waits.
        self.gpu.flush()?;
        wgpu31::device(&self.gpu)?.1.present(screen);
        Ok(self.gpu.check_async().await?)
    }
}

impl Painter {
    fn upload(&self, picture: ImageBitmap) -> Result<wgpu::Texture, JsError> {
        let ((device, queue), width, height) = (wgpu31::device(&self.gpu)?, picture.width(), picture.height());
        let limit = device.limits().max_texture_dimension_2d;
        if width.max(height) > limit {
            return Err(JsError::new(&format!(
                "the picture is {width} × {height}, and a side may have {limit} pixels"
            )));
        }
        let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
        let texture = device.create_texture(&wgpu::TextureDescriptor {
            label: Some("picture"),
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: TextureFormat::Rgba8Unorm,
            // The browser's copy needs the last two.
            usage: TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST | TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        let source = wgpu::ExternalImageSource::ImageBitmap(picture);
        let from = wgpu::CopyExternalImageSourceInfo { source, origin: wgpu::Origin2d::ZERO, flip_y: false };
        let to = texture.as_image_copy().to_tagged(wgpu::PredefinedColorSpace::Srgb, false);
        queue.copy_external_image_to_texture(&from, to, size);
        Ok(texture)
    }

    /// The canvas's next texture, which a kernel can write.
    fn screen(&self, wgpu::Extent3d { width, height, .. }: wgpu::Extent3d) -> Result<wgpu::SurfaceTexture, JsError> {
        let configuration = wgpu::SurfaceConfiguration {
            usage: TextureUsages::STORAGE_BINDING,
            format: TextureFormat::Rgba8Unorm,
            color_space: Default::default(),
            width,
            height,
            present_mode: Default::default(),
            desired_maximum_frame_latency: 2,
            alpha_mode: Default::default(),
            view_formats: Vec::new(),
        };
        self.canvas.configure(wgpu31::device(&self.gpu)?.0, &configuration);
        match self.canvas.get_current_texture() {
            wgpu::CurrentSurfaceTexture::Success(texture) => Ok(texture),
            other => Err(JsError::new(&format!("the canvas has no texture: {other:?}"))),
        }
    }
}
