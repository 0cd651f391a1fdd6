//! The line between opkiln and wgpu.
//!
//! Most other files here are compiled once for each enabled major of wgpu. Everything else sees
//! only [`Backend`] and opaque [`Handle`]s, so no other code names a wgpu type.

pub(crate) mod verdicts;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::Result;
use crate::kernel::Kernel;
use verdicts::Verdicts;

/// Shares a device, buffers and textures with an application on wgpu 30.
#[cfg(feature = "wgpu30")]
#[path = "."]
#[allow(clippy::duplicate_mod)]
pub mod wgpu30 {
    pub(crate) mod device;
    mod interop;
    mod quirks;
    pub(crate) mod setup;
    mod textures;

    pub use ::wgpu30 as wgpu;
    pub use interop::*;
    pub use textures::*;
}

/// Shares a device, buffers and textures with an application on wgpu 31.
#[cfg(feature = "wgpu31")]
#[path = "."]
#[allow(clippy::duplicate_mod)]
pub mod wgpu31 {
    pub(crate) mod device;
    mod interop;
    #[cfg_attr(not(target_family = "wasm"), path = "quirks_core.rs")]
    mod quirks;
    pub(crate) mod setup;
    mod textures;

    pub use ::wgpu31 as wgpu;
    pub use interop::*;
    pub use textures::*;
}

/// `Send + Sync`, except in a browser.
#[cfg(not(target_family = "wasm"))]
pub(crate) trait Shared: Any + Send + Sync {}
#[cfg(not(target_family = "wasm"))]
impl<T: Any + Send + Sync> Shared for T {}
#[cfg(target_family = "wasm")]
pub(crate) trait Shared: Any {}
#[cfg(target_family = "wasm")]
impl<T: Any> Shared for T {}

/// A wgpu object, of the major that made it.
#[derive(Clone)]
pub(crate) struct Handle(Arc<Object<dyn Shared>>);

struct Object<T: ?Sized> {
    is_refused: AtomicBool,
    object: T,
}

impl Handle {
    pub fn new(object: impl Shared) -> Self {
        Self(Arc::new(Object { is_refused: false.into(), object }))
    }

    pub fn get<T: Any>(&self) -> &T {
        self.try_get().expect("a handle stays with the device that made it")
    }

    pub fn try_get<T: Any>(&self) -> Option<&T> {
        (&self.0.object as &dyn Any).downcast_ref()
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Notes that the device didn't make the object after all.
    pub fn refuse(&self) {
        self.0.is_refused.store(true, Ordering::Relaxed);
    }

    pub fn is_refused(&self) -> bool {
        self.0.is_refused.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Usage {
    Storage,
    Uniform,
    Readback,
}

/// A range of a buffer. In a bind group it may be a texture's view, which is bound whole.
#[derive(Clone, Copy)]
pub(crate) struct Slice<'a> {
    pub buffer: &'a Handle,
    pub offset: u64,
    pub size: u64,
}

/// One dispatch, ready to encode.
#[derive(Clone)]
pub(crate) struct Command {
    pub pipeline: Handle,
    pub bind_group: Handle,
    pub params: Params,
    pub grid: [u32; 3],
}

#[derive(Clone)]
pub(crate) enum Params {
    None,
    /// A range of the list's `immediates`.
    Immediate(Range<usize>),
    /// The dynamic offset of the uniform binding.
    Uniform(u32),
}

/// Dispatches in order.
#[derive(Default)]
pub(crate) struct CommandList {
    pub commands: Vec<Command>,
    pub immediates: Vec<u8>,
}

/// A copy to the start of a readback buffer, after a submission's dispatches.
pub(crate) struct Download<'a> {
    pub from: Slice<'a>,
    pub to: &'a Handle,
    /// Whether to zero the source afterwards.
    pub clear: bool,
}

/// One compute pass, and then some downloads.
#[derive(Clone, Copy, Default)]
pub(crate) struct Submission<'a> {
    pub commands: &'a [Command],
    pub immediates: &'a [u8],
    pub downloads: &'a [Download<'a>],
    /// Whether it uses a buffer that the application holds, and so may have mapped or destroyed.
    pub is_exposed: bool,
}

pub(crate) trait Backend: Shared {
    fn create_buffer(&self, size: u64, usage: Usage) -> Result<Handle>;

    /// A number that all handles on one buffer have in common.
    fn identity(&self, buffer: &Handle) -> u64;

    /// Takes effect before the next submission, and so overtakes whatever isn't submitted yet.
    fn write(&self, buffer: &Handle, offset: u64, bytes: &[u8], is_exposed: bool) -> Result<()>;

    fn create_pipeline(&self, label: &str, kernel: &Kernel, caps: &crate::gpu::caps::Caps) -> Result<Handle>;

    /// `entries` are by binding number.
    fn create_bind_group(&self, pipeline: &Handle, entries: &[(u32, Slice<'_>)]) -> Result<Handle>;

    /// On an error, none of it ran.
    fn submit(&self, submission: Submission<'_>) -> Result<()>;

    /// Waits if the GPU is far behind. A browser can't.
    fn throttle(&self) -> Result<()>;

    /// Calls `done` when what was submitted so far has run.
    fn when_done(&self, done: Box<dyn FnOnce(bool) + Send>);

    /// Starts to map a readback buffer. `done` learns whether that worked.
    fn map(&self, buffer: &Handle, size: u64, done: Box<dyn FnOnce(bool) + Send>);

    /// Shows a mapped buffer to `read`, and unmaps it.
    fn read_mapped(&self, buffer: &Handle, size: u64, read: &mut dyn FnMut(&[u8])) -> Result<()>;

    /// The latest submission that may still be running, for [`poll`](Self::poll). A browser has none.
    fn latest(&self) -> Option<Handle>;

    /// Runs the callbacks of finished work, after waiting at most `timeout` for a submission, or else for all.
    fn poll(&self, submission: Option<&Handle>, timeout: Option<Duration>) -> Result<()>;

    /// What a browser has yet to say of the calls above. Natively, each gives its own error.
    fn verdicts(&self) -> &Verdicts;
}

/// Submits a pass for each command in `range`, and puts the ticks at both ends of each in `to`. Gives the nanoseconds in
/// a tick. As a method of [`Backend`], it would be linked into every program, with wgpu's code for queries.
pub(crate) fn submit_timed(backend: &dyn Any, list: &CommandList, range: Range<usize>, to: &Handle) -> Result<f32> {
    #[cfg(feature = "wgpu30")]
    if let Some(device) = backend.downcast_ref::<wgpu30::device::Device>() {
        return device.submit_timed(list, range, to);
    }
    #[cfg(feature = "wgpu31")]
    if let Some(device) = backend.downcast_ref::<wgpu31::device::Device>() {
        return device.submit_timed(list, range, to);
    }
    Err(crate::error::error!(Unsupported, "this device has no timestamps"))
}

/// A device of opkiln's own, on the newest enabled wgpu.
pub(crate) async fn request(baseline: bool) -> Result<crate::Gpu> {
    #[cfg(not(feature = "wgpu31"))]
    use wgpu30 as newest;
    #[cfg(feature = "wgpu31")]
    use wgpu31 as newest;
    newest::setup::request(baseline).await
}
