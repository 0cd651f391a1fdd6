//! A driver that loses the device during a wait. The test runs itself again, on a Vulkan loader that does so.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use opkiln::ErrorKind::Device;
use opkiln::{Result, Tensor, ops};

use crate::{assert_error, gpu, words};

const NAME: &str = "device_loss::a_device_that_is_lost_in_a_wait_is_an_error";

type Wait<'a> = &'a dyn Fn(&Tensor<u32>) -> Result<()>;

fn lose_the_device(signal: &Path) {
    // This keeps the loader in memory. Without it the real one, which has the same name, would be found next.
    let _gpu = gpu();
    let lose = |calls| fs::write(signal, calls).unwrap();
    let waits: [Wait<'_>; 6] = [
        &|x| (x.start_read(), lose("vk")).0?.wait().map(drop),
        &|x| {
            let mut reading = (x.start_read(), lose("vk")).0?;
            while reading.poll()?.is_none() {}
            Ok(())
        },
        &|x| (lose("Wait"), x.to_vec()).1.map(drop),
        &|x| pollster::block_on((x.read(), lose("vk")).0).map(drop),
        &|x| (lose("Wait"), x.gpu().capture(|| ops::bitwise_not(x))).1?.profile().map(drop),
        &|x| {
            lose("Wait");
            (0..100).try_for_each(|_| ops::bitwise_not(x).and_then(|_| x.gpu().flush()))?;
            x.gpu().check()
        },
    ];
    for wait in waits {
        let gpu = gpu();
        let x = ops::bitwise_not(&words(&gpu, &[1])).unwrap();
        assert_eq!(x.to_vec().unwrap(), [!1]);
        assert_error(wait(&x), Device, &["lost"]);
        assert_error(x.to_vec(), Device, &["lost"]);
        fs::remove_file(signal).unwrap();
    }
}

#[test]
fn a_device_that_is_lost_in_a_wait_is_an_error() {
    if let Some(signal) = env::var_os("LOSE_WHEN") {
        return lose_the_device(signal.as_ref());
    }
    let _gpu = gpu();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = maps
        .lines()
        .filter_map(|line| line.find('/').map(|at| &line[at..]))
        .find(|path| path.contains("/libvulkan.so"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("loader-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Dwarnings", "tests/support/lossy_loader.rs", "-o"]);
    assert!(rustc.arg(folder.join("libvulkan.so.1")).status().unwrap().success());

    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", NAME, "--nocapture"]).env("REAL_LOADER", loader.expect("the Vulkan loader is in use"));
    let output = again.env("LD_LIBRARY_PATH", &folder).env("LOSE_WHEN", folder.join("lost")).output().unwrap();
    fs::remove_dir_all(folder).unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
    // On wgpu 30 the panic is caught.
    assert!(!cfg!(feature = "wgpu31") || !stderr.contains("panicked"), "{stderr}");
}
