//! Small steps on one `Gpu`, which runtime.test.js puts together and judges. An error starts with its kind.

use opkiln::texture::{Texture, ToTensor, ToTexture};
use opkiln::{Gpu, Plan, Reading, Tensor, ops, wgpu31};
use wasm_bindgen::prelude::*;

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

type Outcome<T = ()> = Result<T, JsError>;

fn told<T>(result: opkiln::Result<T>) -> Outcome<T> {
    result.map_err(|error| JsError::new(&format!("{:?}: {error}", error.kind())))
}

#[wasm_bindgen]
pub struct Device(Gpu);

#[wasm_bindgen]
pub struct Words(Tensor<u32>);

#[wasm_bindgen]
pub struct Replay(Plan<()>);

/// A plan from one texture to another, and a read of the tensor between them.
#[wasm_bindgen]
pub struct FrameLoop {
    captured: [Texture; 2],
    plan: Plan<Tensor<f32>>,
    reading: Option<Reading<f32>>,
}

/// New textures of one pixel: a camera's, which has this gray, and a screen's.
fn textures(gpu: &Gpu, gray: u8) -> opkiln::Result<[Texture; 2]> {
    let (device, queue) = wgpu31::device(gpu)?;
    let [camera, screen] = [wgpu::TextureUsages::TEXTURE_BINDING, wgpu::TextureUsages::STORAGE_BINDING].map(|usage| {
        device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: Default::default(),
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::Rgba8Unorm,
            usage: usage | wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        })
    });
    queue.write_texture(camera.as_image_copy(), &[gray; 4], Default::default(), camera.size());
    Ok([wgpu31::texture(gpu, &camera)?, wgpu31::texture(gpu, &screen)?])
}

#[wasm_bindgen]
impl FrameLoop {
    /// Runs one frame. If a read has arrived, it gives the gray of the frame that started it, and the next starts one.
    pub fn frame(&mut self, gray: u8) -> Outcome<Option<f32>> {
        for (captured, next) in self.captured.iter().zip(told(textures(self.plan.gpu(), gray))?) {
            told(self.plan.swap_texture(captured, &next))?;
        }
        told(self.plan.run().and_then(|()| self.plan.gpu().flush()))?;
        let mut reading = self.reading.take().map_or_else(|| told(self.plan.output().start_read()), Ok)?;
        let values = told(reading.poll())?;
        self.reading = values.is_none().then_some(reading);
        Ok(values.map(|values| values[0]))
    }
}

#[wasm_bindgen]
impl Device {
    pub async fn open() -> Outcome<Device> {
        told(Gpu::request().await).map(Self)
    }

    pub fn upload(&self, values: &[u32]) -> Outcome<Words> {
        told(Tensor::from_slice(&self.0, values, [values.len()])).map(Words)
    }

    /// The largest tensor that the device's limits allow, which SwiftShader can't allocate.
    pub fn largest(&self) -> Outcome<Words> {
        told(Tensor::zeros(&self.0, [self.0.max_tensor_bytes() as usize / 4])).map(Words)
    }

    /// A plan that adds `step` to `count`.
    pub fn counter(&self, count: &Words, step: &Words) -> Outcome<Replay> {
        told(self.0.capture(|| ops::Add::new().run_into(&count.0, &step.0, &count.0))).map(Replay)
    }

    pub fn frame_loop(&self) -> Outcome<FrameLoop> {
        let captured = told(textures(&self.0, 0))?;
        let plan = self.0.capture(|| {
            let x = ToTensor::new(2, 2).scale([255.0]).run(&captured[0])?;
            ToTexture::new().run(&x, &captured[1]).map(|()| x)
        });
        Ok(FrameLoop { plan: told(plan)?, captured, reading: None })
    }

    pub fn flush(&self) -> Outcome {
        told(self.0.flush())
    }

    pub async fn ready(&self) -> Outcome {
        told(self.0.ready().await)
    }

    pub async fn check(&self) -> Outcome {
        told(self.0.check_async().await)
    }

    pub fn pipelines(&self) -> usize {
        self.0.pipeline_count()
    }

    pub fn warm_norms(&self) -> Outcome {
        told(self.0.warm_up_any_shape(|| ops::reduce_l2(&Tensor::<f32>::zeros(&self.0, [1])?)))
    }

    /// Loads the model of build.rs, and runs it.
    pub async fn up_to_best(&self, x: &[f32]) -> Outcome<Vec<f32>> {
        let model = told(UpToBest::from_bytes(&self.0, include_bytes!(concat!(env!("OUT_DIR"), "/model.onnx"))))?;
        let outputs = told(model.run_async(&told(Tensor::from_slice(&self.0, x, [x.len()]))?).await)?;
        told(outputs.y.read().await)
    }

    /// The length of a vector of ones.
    pub async fn norm(&self, len: usize) -> Outcome<f32> {
        let norm = Tensor::from_slice(&self.0, &vec![1.0f32; len], [len]).and_then(|ones| ops::reduce_l2(&ones));
        Ok(told(told(norm)?.read().await)?[0])
    }
}

#[wasm_bindgen]
impl Words {
    pub fn plus(&self, other: &Words) -> Outcome<Words> {
        told(ops::add(&self.0, &other.0)).map(Self)
    }

    pub fn write(&self, values: &[u32]) -> Outcome {
        told(self.0.write(values))
    }

    pub async fn read(&self) -> Outcome<Vec<u32>> {
        told(self.0.read().await)
    }

    /// Destroys the buffer, as the application may once it has asked for it.
    pub fn destroy(&self) -> Outcome {
        told(wgpu31::buffer(&self.0)).map(|binding| binding.buffer.destroy())
    }
}

#[wasm_bindgen]
impl Replay {
    pub fn run(&self) -> Outcome {
        told(self.0.run())
    }
}
