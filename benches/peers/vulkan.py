"""Names the machine's Vulkan adapters, since ONNX Runtime does not name its own."""

import ctypes
import ctypes.util
import struct

# VkPhysicalDeviceType in the order of a high-performance request: discrete,
# integrated, virtual, CPU, other.
PREFERENCE = (2, 1, 3, 4, 0)


def preferred_adapter() -> str:
    """The name of the adapter that a high-performance request gets."""
    library = ctypes.util.find_library("vulkan")
    if library is None:
        return "unknown (no Vulkan loader)"
    loader = ctypes.CDLL(library)
    # A VkInstanceCreateInfo that is all zeros but for its sType.
    create_info = ctypes.create_string_buffer(struct.pack("i", 1), 64)
    instance = ctypes.c_void_p()
    if loader.vkCreateInstance(create_info, None, ctypes.byref(instance)) != 0:
        return "unknown (no Vulkan driver)"
    count = ctypes.c_uint32(16)
    handles = (ctypes.c_void_p * count.value)()
    loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles)
    adapters = []
    for handle in handles[: count.value]:
        properties = ctypes.create_string_buffer(4096)
        loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        kind, name = struct.unpack_from("16xI256s", properties.raw)
        adapters.append((PREFERENCE.index(kind), name.split(b"\0")[0].decode()))
    loader.vkDestroyInstance(instance, None)
    best = min(adapters, key=lambda adapter: adapter[0], default=None)
    return str(best[1]) if best else "unknown (no Vulkan adapter)"
