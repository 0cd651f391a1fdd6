//! A device whose kernels are programs on the host, so that cases can run through a compiler that no driver here has.
//!
//! A `translator` reads a kernel's WGSL, and prints the path of its program. That is run for each dispatch. It reads
//! the grid, the number of bindings, and for each its size, whether it is written, and its bytes; numbers are `u32`.
//! It prints the bytes of the written ones. scripts/stand-in has a translator.

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command as Process, Stdio};
use std::sync::Mutex;

use crate::backend::verdicts::Verdicts;
use crate::backend::{Backend, Command, Download, Handle, Params, Slice, Submission, Usage};
use crate::error::error;
use crate::gpu::caps::Caps;
use crate::gpu::lock;
use crate::kernel::{Access, Kernel};
use crate::{Gpu, Result};

type Memory = Mutex<Vec<u8>>;
/// By binding number.
type BindGroup = Vec<(Handle, Range<usize>)>;

struct Program {
    path: PathBuf,
    bindings: &'static [Access],
}

struct StandIn {
    translator: PathBuf,
    verdicts: Verdicts,
}

/// A device with WebGPU's default limits and f16. Unless `baseline`, it has subgroups and more workgroup memory too.
pub fn stand_in(translator: &Path, baseline: bool) -> Result<Gpu> {
    let caps = Caps {
        f16: true,
        subgroups: !baseline,
        subgroup_ids: !baseline,
        subgroup_min_size: 4,
        subgroup_max_size: 64,
        max_buffer_size: 256 << 20,
        max_binding_size: 128 << 20,
        max_uniform_size: 64 << 10,
        max_storage_buffers: 8,
        storage_alignment: 256,
        uniform_alignment: 256,
        max_workgroup_bytes: if baseline { 16 << 10 } else { 32 << 10 },
        max_invocations: 256,
        max_workgroup_x: 256,
        max_workgroup_y: 256,
        max_workgroup_z: 64,
        max_workgroups: 65535,
        name: "a stand-in".into(),
        ..Caps::default()
    };
    Gpu::on(Box::new(StandIn { translator: translator.to_owned(), verdicts: Verdicts::default() }), caps)
}

/// What `program` prints when it is given `input`.
fn pipe(program: &Path, input: &[u8]) -> Result<Vec<u8>> {
    let run = || {
        let mut child = Process::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input))?;
        child.wait_with_output()
    };
    match run() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(error!(Device, "{} ended with {}", program.display(), output.status)),
        Err(cause) => Err(error!(Device, "can't run {}: {cause}", program.display())),
    }
}

fn span(slice: &Slice<'_>) -> Range<usize> {
    slice.offset as usize..(slice.offset + slice.size) as usize
}

fn dispatch(command: &Command) -> Result<()> {
    let program: &Program = command.pipeline.get();
    let bindings = || program.bindings.iter().zip(command.bind_group.get::<BindGroup>());
    let mut input = bytemuck::cast_slice(&command.grid).to_vec();
    input.extend((program.bindings.len() as u32).to_ne_bytes());
    for (access, (buffer, range)) in bindings() {
        let shift = match (access, &command.params) {
            (Access::Params(_), Params::Uniform(offset)) => *offset as usize,
            _ => 0,
        };
        input.extend(bytemuck::cast_slice(&[range.len() as u32, matches!(access, Access::Write(_)).into()]));
        input.extend_from_slice(&lock(buffer.get::<Memory>())[shift..][range.clone()]);
    }
    let output = pipe(&program.path, &input)?;
    let mut rest = &output[..];
    for (_, (buffer, range)) in bindings().filter(|(access, _)| matches!(access, Access::Write(_))) {
        let bytes = rest.split_off(..range.len()).ok_or_else(|| error!(Device, "a kernel's output is cut short"))?;
        lock(buffer.get::<Memory>())[range.clone()].copy_from_slice(bytes);
    }
    Ok(())
}

impl Backend for StandIn {
    fn create_buffer(&self, size: u64, _: Usage) -> Result<Handle> {
        Ok(Handle::new(Memory::new(vec![0; size as usize])))
    }

    fn identity(&self, buffer: &Handle) -> u64 {
        std::ptr::from_ref(buffer.get::<Memory>()).addr() as u64
    }

    fn write(&self, buffer: &Handle, offset: u64, bytes: &[u8], _: bool) -> Result<()> {
        lock(buffer.get::<Memory>())[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn create_pipeline(&self, label: &str, kernel: &Kernel, caps: &Caps) -> Result<Handle> {
        let path = pipe(&self.translator, format!("// {label}\n{}", kernel.wgsl(caps)).as_bytes())?;
        Ok(Handle::new(Program { path: String::from_utf8_lossy(&path).trim_end().into(), bindings: kernel.bindings }))
    }

    fn create_bind_group(&self, _: &Handle, entries: &[(u32, Slice<'_>)]) -> Result<Handle> {
        let mut entries = entries.to_vec();
        entries.sort_by_key(|(number, _)| *number);
        Ok(Handle::new(entries.iter().map(|(_, slice)| (slice.buffer.clone(), span(slice))).collect::<BindGroup>()))
    }

    fn submit(&self, Submission { commands, downloads, .. }: Submission<'_>) -> Result<()> {
        commands.iter().try_for_each(dispatch)?;
        for Download { from, to, clear } in downloads {
            let source = &mut lock(from.buffer.get::<Memory>())[span(from)];
            self.write(to, 0, source, false)?;
            if *clear {
                source.fill(0);
            }
        }
        Ok(())
    }

    fn throttle(&self) -> Result<()> {
        Ok(())
    }

    fn when_done(&self, done: Box<dyn FnOnce(bool) + Send>) {
        done(true);
    }

    fn verdicts(&self) -> &Verdicts {
        &self.verdicts
    }

    fn map(&self, _: &Handle, _: u64, done: Box<dyn FnOnce(bool) + Send>) {
        done(true);
    }

    fn read_mapped(&self, buffer: &Handle, size: u64, read: &mut dyn FnMut(&[u8])) -> Result<()> {
        read(&lock(buffer.get::<Memory>())[..size as usize]);
        Ok(())
    }

    fn latest(&self) -> Option<Handle> {
        None
    }

    fn poll(&self, _: Option<&Handle>, _: Option<std::time::Duration>) -> Result<()> {
        Ok(())
    }
}
