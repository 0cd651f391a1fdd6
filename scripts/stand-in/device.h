// Between a translated kernel and device.cpp, which runs it.
#pragma once

struct Invocation {
    unsigned group[3], index, subgroup, lane, subgroup_size, subgroups;
};

// The kernel's side. A variable of the workgroup starts every `VARIABLE_BYTES` of `shared`.
constexpr unsigned VARIABLE_BYTES = 1 << 16;
struct Kernel {
    const char* label;
    unsigned invocations;
    // Whether it has a barrier or a subgroup operation.
    bool waits;
    unsigned variables;
    struct { const char* name; unsigned bytes; } variable[16];
};
extern const Kernel description;
void invoke(const Invocation& self, char* const* buffers, const unsigned* sizes, char* shared);

// The device's side.
void wait_for_workgroup();
void exchange_in_subgroup(void* value, unsigned bytes, unsigned mask);
unsigned load_atomically(const void* address);
void store_atomically(void* address, unsigned value);
