//! A Vulkan loader that passes every call on to the real one, at `$REAL_LOADER`, but for the waits and queries whose
//! names have the text of the file `$LOSE_WHEN` in them. Those find the device lost. `device_loss.rs` builds it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;

type Object = *mut c_void;
type Lookup = unsafe extern "C" fn(Object, *const c_char) -> Object;
type Wait = unsafe extern "C" fn(Object, usize, usize, usize, usize) -> i32;

const DEVICE_LOST: i32 = -4;
const NAMES: [&CStr; 4] = [c"vkWaitSemaphores", c"vkWaitForFences", c"vkGetSemaphoreCounterValue", c"vkGetFenceStatus"];

static DEVICE_LOOKUP: OnceLock<Lookup> = OnceLock::new();
static WAITS: [OnceLock<Wait>; 4] = [const { OnceLock::new() }; 4];

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> Object;
    fn dlsym(library: Object, name: *const c_char) -> Object;
}

/// Each of them has at most five arguments, all in registers.
unsafe extern "C" fn wait<const WHICH: usize>(device: Object, a: usize, b: usize, c: usize, d: usize) -> i32 {
    let lost = std::fs::read_to_string(std::env::var_os("LOSE_WHEN").unwrap());
    match lost.is_ok_and(|part| NAMES[WHICH].to_string_lossy().contains(&part)) {
        true => DEVICE_LOST,
        false => unsafe { WAITS[WHICH].get().unwrap()(device, a, b, c, d) },
    }
}

unsafe extern "C" fn device_lookup(device: Object, name: *const c_char) -> Object {
    let (real, name) = unsafe { (DEVICE_LOOKUP.get().unwrap()(device, name), CStr::from_ptr(name)) };
    let Some(which) = NAMES.iter().position(|own| *own == name && !real.is_null()) else { return real };
    WAITS[which].get_or_init(|| unsafe { std::mem::transmute::<Object, Wait>(real) });
    [wait::<0> as Wait, wait::<1>, wait::<2>, wait::<3>][which] as Object
}

/// # Safety
/// As Vulkan's.
#[unsafe(export_name = "vkGetInstanceProcAddr")]
pub unsafe extern "C" fn instance_lookup(instance: Object, name: *const c_char) -> Object {
    let path = CString::new(std::env::var("REAL_LOADER").unwrap()).unwrap();
    unsafe {
        let lookup = dlsym(dlopen(path.as_ptr(), 1), c"vkGetInstanceProcAddr".as_ptr());
        let real = std::mem::transmute::<Object, Lookup>(lookup)(instance, name);
        if real.is_null() || CStr::from_ptr(name) != c"vkGetDeviceProcAddr" {
            return real;
        }
        DEVICE_LOOKUP.get_or_init(|| std::mem::transmute::<Object, Lookup>(real));
    }
    device_lookup as Lookup as Object
}
