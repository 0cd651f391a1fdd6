//! The application's own rendering, which knows nothing of opkiln: a striped triangle, drawn to a texture.

use opkiln::wgpu31::wgpu;

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
const SHADER: &str = "
struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) colour: vec3<f32>,
}

@vertex
fn corner(@builtin(vertex_index) i: u32) -> Corner {
    let angle = f32(i) * 2.0944;
    return Corner(vec4(0.9 * sin(angle), 0.9 * cos(angle) - 0.2, 0.0, 1.0), vec3<f32>(vec3(i) == vec3(0u, 1u, 2u)));
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4<f32> {
    return vec4(ceil(corner.colour * 4.0) / 4.0, 1.0);
}";

pub struct Scene {
    pipeline: wgpu::RenderPipeline,
    target: wgpu::Texture,
}

impl Scene {
    pub fn new(device: &wgpu::Device, side: u32) -> Self {
        let source = wgpu::ShaderSource::Wgsl(SHADER.into());
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let (entry_point, options) = (None, wgpu::PipelineCompilationOptions::default);
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some("scene"),
            layout: None,
            vertex: wgpu::VertexState { module, entry_point, compilation_options: options(), buffers: &[] },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point,
                compilation_options: options(),
                targets: &[Some(FORMAT.into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let target = device.create_texture(&wgpu::TextureDescriptor {
            label: Some("frame"),
            size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        Self { pipeline, target }
    }

    /// Draws a frame, and copies its pixels to `buffer`.
    pub fn draw_into(&self, encoder: &mut wgpu::CommandEncoder, buffer: &wgpu::Buffer) {
        let attachment = wgpu::RenderPassColorAttachment {
            view: &self.target.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::BLACK), store: wgpu::StoreOp::Store },
        };
        let descriptor = wgpu::RenderPassDescriptor { color_attachments: &[Some(attachment)], ..Default::default() };
        let mut pass = encoder.begin_render_pass(&descriptor);
        pass.set_pipeline(&self.pipeline);
        pass.draw(0..3, 0..1);
        drop(pass);
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * self.target.width()), ..Default::default() };
        let pixels = wgpu::TexelCopyBufferInfo { buffer, layout };
        encoder.copy_texture_to_buffer(self.target.as_image_copy(), pixels, self.target.size());
    }
}
