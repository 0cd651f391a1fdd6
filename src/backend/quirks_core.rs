//! Ways around two faults of wgpu 31, through wgpu-core. quirks.rs has the same functions for the other cases.

use super::wgpu::{self, wgt::PollType};
use crate::Result;
use crate::error::error;

pub(super) type Index = u64;

/// Dropping a buffer scans a list of all that its `Device` value made, which is there to unmap them when the device
/// is destroyed. So a buffer that is never mapped is made by a value of its own.
pub(super) fn create_buffer(device: &wgpu::Device, descriptor: &wgpu::BufferDescriptor<'_>) -> wgpu::Buffer {
    let core = device.as_core().filter(|_| !descriptor.usage.contains(wgpu::BufferUsages::MAP_READ));
    core.map(wgpu::Device::from_core).as_ref().unwrap_or(device).create_buffer(descriptor)
}

/// Gives what to wait for, unless the work is done already.
pub(super) fn submit(queue: &wgpu::Queue, commands: wgpu::CommandBuffer) -> Option<Index> {
    queue.submit([commands]);
    // wgpu's own index is opaque, and this gives the number inside it.
    queue.as_core()?.on_submitted_work_done(Box::new(|| ()))
}

/// `wgpu::Device::poll` panics if the driver loses the device meanwhile.
pub(super) fn poll(device: &wgpu::Device, how: PollType<Index>) -> Result<()> {
    let lost = |cause: &dyn std::fmt::Display| error!(Device, "the device is lost: {cause}");
    let polled = match (device.as_core(), how) {
        (Some(core), how) => match core.poll(how) {
            Err(cause) => Err(cause.to_poll_error().ok_or_else(|| lost(&cause))?),
            Ok(status) => Ok(status),
        },
        (None, PollType::Poll) => device.poll(PollType::Poll),
        (None, PollType::Wait { timeout, .. }) => device.poll(PollType::Wait { submission_index: None, timeout }),
    };
    match polled {
        Ok(_) | Err(wgpu::PollError::Timeout) => Ok(()),
        Err(cause) => Err(lost(&cause)),
    }
}
