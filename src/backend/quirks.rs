//! The functions of quirks_core.rs where wgpu-core is out of reach: on wgpu 30, and in a browser.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::wgpu::{self, wgt::PollType};
use crate::Result;
use crate::error::error;

pub(super) type Index = wgpu::SubmissionIndex;

pub(super) fn create_buffer(device: &wgpu::Device, descriptor: &wgpu::BufferDescriptor<'_>) -> wgpu::Buffer {
    device.create_buffer(descriptor)
}

/// Gives what to wait for. A browser has nothing.
pub(super) fn submit(queue: &wgpu::Queue, commands: wgpu::CommandBuffer) -> Option<Index> {
    #[allow(clippy::useless_conversion, reason = "wgpu 30 always gives an index")]
    let index: Option<Index> = queue.submit([commands]).into();
    index.filter(|_| cfg!(not(target_family = "wasm")))
}

/// `wgpu::Device::poll` panics if the driver loses the device meanwhile. It holds no lock by then, so that is caught.
pub(super) fn poll(device: &wgpu::Device, how: PollType<Index>) -> Result<()> {
    match catch_unwind(AssertUnwindSafe(|| device.poll(how))) {
        Ok(Err(wgpu::PollError::Timeout)) => Ok(()),
        Ok(polled) => polled.map(drop).map_err(|cause| error!(Device, "the device is lost: {cause}")),
        Err(panic) => match panic.downcast_ref::<String>().filter(|message| message.contains("Device::poll")) {
            Some(message) => Err(error!(Device, "the device is lost: {message}")),
            // One of the application's callbacks.
            None => std::panic::resume_unwind(panic),
        },
    }
}
