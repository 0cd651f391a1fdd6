//! [`Backend`] on wgpu.
//!
//! Every call that can fail runs inside error scopes. So wgpu never panics, and the application's own
//! error handler neither sees opkiln's errors nor has to be replaced.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::quirks;
use super::wgpu::wgt::PollType;
use super::wgpu::{self, BufferUsages, ErrorFilter};
use crate::backend::verdicts::{ARE_LATE, Verdicts};
use crate::backend::{Backend, Command, CommandList, Download, Handle, Params, Slice, Submission, Usage};
use crate::error::error;
use crate::gpu::caps::Caps;
use crate::gpu::{MAX_IN_FLIGHT, Refusals, lock};
use crate::kernel::{Access, Kernel};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Device {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    in_flight: Mutex<VecDeque<quirks::Index>>,
    verdicts: Verdicts,
}

struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

fn convert(error: wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => error!(OutOfMemory, "the device is out of memory"),
        other => error!(Device, "the device refused a call: {other}"),
    }
}

impl Device {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let in_flight = Mutex::new(VecDeque::with_capacity(MAX_IN_FLIGHT + 1));
        Self { device, queue, in_flight, verdicts: Verdicts::default() }
    }

    /// `call` gives the object that it makes, if any.
    fn scoped(&self, is_exposed: bool, call: &mut dyn FnMut() -> Option<Handle>) -> Result<Option<Handle>> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let made = call();
        let mut first = None;
        for scope in scopes.into_iter().rev() {
            let verdict = scope.pop();
            if ARE_LATE {
                let blame = move |error| match convert(error) {
                    cause if is_exposed && cause.kind() == ErrorKind::Device => Refusals::blame_application(&cause),
                    cause => cause,
                };
                self.verdicts.expect(made.clone(), Box::pin(async move { verdict.await.map(blame) }));
            } else if let Poll::Ready(error) = std::pin::pin!(verdict).poll(&mut Context::from_waker(Waker::noop())) {
                first = first.or(error);
            }
        }
        first.map_or(Ok(made), |error| Err(convert(error)))
    }

    pub fn create(&self, create: impl Fn() -> Handle) -> Result<Handle> {
        Ok(self.scoped(false, &mut || Some(create()))?.expect("`scoped` gives what its call made"))
    }

    /// Work that isn't exposed to the application can fail only through an object whose own verdict is bad.
    /// So in a page that goes long without yielding, it adds no more verdicts to those that wait.
    fn call(&self, is_exposed: bool, call: &mut dyn FnMut()) -> Result<()> {
        let mut call = || {
            call();
            None
        };
        if ARE_LATE && !is_exposed && self.verdicts.can_be_spared() {
            call();
            return Ok(());
        }
        self.scoped(is_exposed, &mut call).map(drop)
    }

    pub fn submit_timed(&self, list: &CommandList, range: Range<usize>, to: &Handle) -> Result<f32> {
        let (label, count) = (Some("opkiln timestamps"), 2 * range.len() as u32);
        let (size, usage) = (8 * u64::from(count), BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        self.encode_and_submit(true, &|encoder| {
            let query_set = &self.device.create_query_set(&wgpu::QuerySetDescriptor {
                label,
                ty: wgpu::QueryType::Timestamp,
                count,
            });
            let ticks =
                self.device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false });
            for (command, i) in list.commands[range.clone()].chunks(1).zip((0..).step_by(2)) {
                let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: Some(i),
                    end_of_pass_write_index: Some(i + 1),
                });
                encode(
                    &mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label, timestamp_writes }),
                    command,
                    &list.immediates,
                );
            }
            encoder.resolve_query_set(query_set, 0..count, &ticks, 0);
            encoder.copy_buffer_to_buffer(&ticks, 0, to.get(), 0, size);
        })?;
        Ok(self.queue.get_timestamp_period())
    }

    fn encode_and_submit(&self, is_exposed: bool, record: &dyn Fn(&mut wgpu::CommandEncoder)) -> Result<()> {
        let mut index = None;
        self.call(is_exposed, &mut || {
            let mut encoder =
                self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("opkiln") });
            record(&mut encoder);
            index = quirks::submit(&self.queue, encoder.finish());
        })?;
        lock(&self.in_flight).extend(index);
        Ok(())
    }
}

pub(super) fn encode<'a>(
    pass: &mut wgpu::ComputePass<'_>,
    commands: impl IntoIterator<Item = &'a Command>,
    immediates: &[u8],
) {
    let mut current: Option<&Handle> = None;
    for Command { pipeline, bind_group, params, grid } in commands {
        if !current.replace(pipeline).is_some_and(|current| current.is(pipeline)) {
            pass.set_pipeline(&pipeline.get::<Pipeline>().pipeline);
        }
        let offsets = if let Params::Uniform(offset) = params { std::slice::from_ref(offset) } else { &[] };
        pass.set_bind_group(0, bind_group.get::<wgpu::BindGroup>(), offsets);
        if let Params::Immediate(range) = params {
            pass.set_immediates(0, &immediates[range.clone()]);
        }
        pass.dispatch_workgroups(grid[0], grid[1], grid[2]);
    }
}

fn layout_entry(number: usize, access: Access) -> wgpu::BindGroupLayoutEntry {
    // With the size known, wgpu checks it once for a bind group rather than at each dispatch.
    let buffer = |ty, least: u32| wgpu::BindingType::Buffer {
        ty,
        has_dynamic_offset: matches!(access, Access::Params(_)),
        min_binding_size: wgpu::BufferSize::new(least.into()),
    };
    let view_dimension = wgpu::TextureViewDimension::D2;
    let ty = match access {
        Access::Read(stride) => buffer(wgpu::BufferBindingType::Storage { read_only: true }, stride),
        Access::Write(stride) => buffer(wgpu::BufferBindingType::Storage { read_only: false }, stride),
        Access::Params(size) => buffer(wgpu::BufferBindingType::Uniform, size),
        Access::Texture => {
            let sample_type = wgpu::TextureSampleType::Float { filterable: false };
            wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false }
        }
        Access::Store(texels) => {
            use wgpu::TextureFormat::{Bgra8Unorm, R8Unorm, R32Float, Rgba8Unorm, Rgba16Float, Rgba32Float};
            let format = [Rgba8Unorm, Rgba16Float, Rgba32Float, R32Float, Bgra8Unorm, R8Unorm][texels as usize];
            wgpu::BindingType::StorageTexture { access: wgpu::StorageTextureAccess::WriteOnly, format, view_dimension }
        }
    };
    wgpu::BindGroupLayoutEntry { binding: number as u32, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}

impl Backend for Device {
    fn create_buffer(&self, size: u64, usage: Usage) -> Result<Handle> {
        let (label, usage) = match usage {
            // The rest lets the application draw from a tensor.
            Usage::Storage => {
                let drawing = BufferUsages::VERTEX | BufferUsages::INDEX;
                ("opkiln tensor", BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST | drawing)
            }
            Usage::Uniform => ("opkiln params", BufferUsages::UNIFORM | BufferUsages::COPY_DST),
            Usage::Readback => ("opkiln readback", BufferUsages::MAP_READ | BufferUsages::COPY_DST),
        };
        let descriptor = wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false };
        self.create(|| Handle::new(quirks::create_buffer(&self.device, &descriptor)))
    }

    fn identity(&self, buffer: &Handle) -> u64 {
        foldhash::quality::FixedState::default().hash_one(buffer.get::<wgpu::Buffer>())
    }

    fn write(&self, buffer: &Handle, offset: u64, bytes: &[u8], is_exposed: bool) -> Result<()> {
        self.call(is_exposed, &mut || self.queue.write_buffer(buffer.get(), offset, bytes))
    }

    fn create_pipeline(&self, label: &str, kernel: &Kernel, caps: &Caps) -> Result<Handle> {
        let constants = kernel
            .overrides
            .iter()
            .map(|(name, value)| Ok((*name, value(caps)? as f64)))
            .collect::<Result<Vec<_>>>()?;
        let immediates = kernel.params_binding().filter(|_| kernel.uses_immediates(caps));
        let bound = kernel
            .bindings
            .iter()
            .enumerate()
            .filter(|(number, _)| immediates.is_none_or(|(params, _)| params != *number));
        let entries: Vec<_> = bound.map(|(number, access)| layout_entry(number, *access)).collect();
        let (label, device) = (Some(label), &self.device);
        self.create(|| {
            let source = wgpu::ShaderSource::Wgsl(kernel.wgsl(caps).into());
            let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source });
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
            let immediate_size = immediates.map_or(0, |(_, size)| size);
            let pipeline_layout =
                wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size };
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&device.create_pipeline_layout(&pipeline_layout)),
                module: &module,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &constants,
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
            Handle::new(Pipeline { pipeline, layout })
        })
    }

    fn create_bind_group(&self, pipeline: &Handle, entries: &[(u32, Slice<'_>)]) -> Result<Handle> {
        let entries = entries.iter().map(|&(binding, Slice { buffer, offset, size })| {
            let range = || wgpu::BufferBinding { buffer: buffer.get(), offset, size: wgpu::BufferSize::new(size) };
            let view = buffer.try_get().map(wgpu::BindingResource::TextureView);
            wgpu::BindGroupEntry { binding, resource: view.unwrap_or_else(|| wgpu::BindingResource::Buffer(range())) }
        });
        let entries: Vec<_> = entries.collect();
        let descriptor = wgpu::BindGroupDescriptor {
            label: Some("opkiln"),
            layout: &pipeline.get::<Pipeline>().layout,
            entries: &entries,
        };
        self.create(|| Handle::new(self.device.create_bind_group(&descriptor)))
    }

    fn submit(&self, Submission { commands, immediates, downloads, is_exposed }: Submission<'_>) -> Result<()> {
        self.encode_and_submit(is_exposed, &|encoder| {
            if !commands.is_empty() {
                let descriptor = wgpu::ComputePassDescriptor { label: Some("opkiln"), timestamp_writes: None };
                encode(&mut encoder.begin_compute_pass(&descriptor), commands, immediates);
            }
            for Download { from, to, clear } in downloads {
                encoder.copy_buffer_to_buffer(from.buffer.get(), from.offset, to.get(), 0, from.size);
                if *clear {
                    encoder.clear_buffer(from.buffer.get(), from.offset, Some(from.size));
                }
            }
        })
    }

    fn throttle(&self) -> Result<()> {
        let mut in_flight = lock(&self.in_flight);
        let excess = in_flight.len().saturating_sub(MAX_IN_FLIGHT);
        match in_flight.drain(..excess).next_back() {
            Some(index) => quirks::poll(&self.device, PollType::Wait { submission_index: Some(index), timeout: None }),
            None => Ok(()),
        }
    }

    fn when_done(&self, done: Box<dyn FnOnce(bool) + Send>) {
        self.queue.on_submitted_work_done(|| done(true));
    }

    fn map(&self, buffer: &Handle, size: u64, done: Box<dyn FnOnce(bool) + Send>) {
        let (buffer, mut done) = (buffer.get::<wgpu::Buffer>(), Some(done));
        // `done` hears of a failure too.
        let _ = self.call(false, &mut || {
            if let Some(done) = done.take() {
                buffer.map_async(wgpu::MapMode::Read, ..size, |result| done(result.is_ok()));
            }
        });
    }

    fn read_mapped(&self, buffer: &Handle, size: u64, read: &mut dyn FnMut(&[u8])) -> Result<()> {
        let buffer: &wgpu::Buffer = buffer.get();
        read(&buffer.get_mapped_range(..size).map_err(|cause| error!(Device, "can't read from the device: {cause}"))?);
        self.call(false, &mut || buffer.unmap())
    }

    fn latest(&self) -> Option<Handle> {
        lock(&self.in_flight).back().cloned().map(Handle::new)
    }

    fn poll(&self, submission: Option<&Handle>, timeout: Option<Duration>) -> Result<()> {
        let wait = PollType::Wait { submission_index: submission.map(Handle::get::<quirks::Index>).cloned(), timeout };
        quirks::poll(&self.device, if timeout == Some(Duration::ZERO) { PollType::Poll } else { wait })
    }

    fn verdicts(&self) -> &Verdicts {
        &self.verdicts
    }
}
