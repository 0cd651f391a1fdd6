// Runs one dispatch of a translated kernel, by the protocol in src/conformance/stand_in.rs.
//
// A workgroup's invocations are coroutines that take turns. The device is as unhelpful as WGSL allows: workgroup
// memory starts poisoned, and subgroup lanes need not follow the local index.
#undef _FORTIFY_SOURCE
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "device.h"

namespace {

constexpr unsigned MOST_INVOCATIONS = 256, SUBGROUP_SIZE = 32, STACK_BYTES = 1 << 18, POISON = 0x7fd57e5a;
constexpr unsigned SHARED_BYTES = 16 * VARIABLE_BYTES;

enum State { READY, AT_BARRIER, DONE };
struct Coroutine {
    Invocation self;
    State state;
    jmp_buf place;
} coroutines[MOST_INVOCATIONS], *current;
jmp_buf scheduler;

char* buffers[64];
unsigned sizes[64], is_written[64];
alignas(16) char shared[SHARED_BYTES];
// By subgroup and lane. An empty lane keeps its poison.
unsigned offers[2 * MOST_INVOCATIONS][4];

// A phase lasts from one barrier to the next. They count up through all workgroups.
unsigned phase, first_phase;
// Who last wrote and read each two bytes of workgroup memory, and when.
constexpr unsigned short ATOMICALLY = 0xfffe, SEVERAL = 0xffff;
struct History {
    unsigned written, read;
    unsigned short writer, reader;
} histories[SHARED_BYTES / 2];

void poison(void* memory, size_t bytes) {
    for (size_t at = 0; at < bytes; at += 4) memcpy(static_cast<char*>(memory) + at, &POISON, 4);
}

// The first finding of a dispatch goes to a file, and the kernel goes on: its results are judged too.
void report(const char* what, size_t offset) {
    static bool reported;
    if (reported) return;
    reported = true;
    FILE* findings = fopen(getenv("STAND_IN_FINDINGS"), "a");
    if (!findings) abort();
    const char* variable = description.variable[offset / VARIABLE_BYTES].name;
    fprintf(findings, "%s: `%s` %s\n", description.label, variable, what);
    fclose(findings);
}

void note(const void* address, size_t bytes, bool writes, bool atomically = false) {
    size_t offset = static_cast<const char*>(address) - shared;
    if (offset >= SHARED_BYTES) return;
    unsigned short who = atomically ? ATOMICALLY : current->self.index;
    for (size_t at = offset; at < offset + bytes; at += 2) {
        History& last = histories[at / 2];
        if (!writes && last.written < first_phase) report("is read before it is written", at);
        bool after_write = last.written == phase && last.writer != who;
        bool after_read = last.read == phase && last.reader != who;
        if (writes ? after_read : after_write) report("is read and written with no barrier between", at);
        if (writes) last.written = phase, last.writer = who;
        else last.reader = after_read ? SEVERAL : who, last.read = phase;
    }
}

void pause_as(State state) {
    current->state = state;
    if (!_setjmp(current->place)) _longjmp(scheduler, 1);
}

void live() {
    for (;;) {
        pause_as(DONE);
        invoke(current->self, buffers, sizes, shared);
    }
}

__attribute__((noinline)) void resume(Coroutine& coroutine) {
    current = &coroutine;
    if (!_setjmp(scheduler)) _longjmp(coroutine.place, 1);
}

__attribute__((noinline)) void start(Coroutine& coroutine) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = malloc(STACK_BYTES);
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, live, 0);
    current = &coroutine;
    if (!_setjmp(scheduler)) setcontext(&context);
}

// `lanes` may be "scrambled", or "sparse", where every other one is empty.
void seat(Invocation& self, unsigned index, const char* lanes) {
    unsigned count = description.invocations, spread = strcmp(lanes, "sparse") ? 1 : 2;
    bool scrambled = !strcmp(lanes, "scrambled") && count % 37;
    unsigned place = (scrambled ? index * 37 + 11 : index) % count * spread;
    unsigned subgroups = (count * spread + SUBGROUP_SIZE - 1) / SUBGROUP_SIZE;
    self = {{}, index, place / SUBGROUP_SIZE, place % SUBGROUP_SIZE, SUBGROUP_SIZE, subgroups};
}

void run_workgroup(unsigned x, unsigned y, unsigned z) {
    Coroutine* const end = coroutines + description.invocations;
    first_phase = ++phase;
    for (unsigned i = 0; i < description.variables; i++) {
        poison(shared + i * VARIABLE_BYTES, description.variable[i].bytes);
    }
    for (current = coroutines; current < end; current++) {
        current->self.group[0] = x, current->self.group[1] = y, current->self.group[2] = z;
        current->state = READY;
        if (!description.waits) invoke(current->self, buffers, sizes, shared);
    }
    for (bool busy = description.waits; busy;) {
        bool ready = false, waiting = false;
        for (Coroutine* each = coroutines; each < end; each++) {
            if (each->state == READY) resume(*each);
            ready |= each->state == READY;
            waiting |= each->state == AT_BARRIER;
        }
        busy = ready || waiting;
        if (ready) continue;
        phase++;
        for (Coroutine* each = coroutines; each < end; each++) {
            if (each->state == AT_BARRIER) each->state = READY;
        }
    }
}

void take(void* to, size_t bytes) {
    if (fread(to, 1, bytes, stdin) != bytes) abort();
}

}  // namespace

void wait_for_workgroup() { pause_as(AT_BARRIER); }

void exchange_in_subgroup(void* value, unsigned bytes, unsigned mask) {
    unsigned place = current->self.subgroup * SUBGROUP_SIZE + current->self.lane;
    memcpy(offers[place], value, bytes);
    pause_as(READY);
    memcpy(value, offers[place ^ mask % SUBGROUP_SIZE], bytes);
    pause_as(READY);
}

unsigned load_atomically(const void* address) {
    note(address, 4, false, true);
    return *static_cast<const unsigned*>(address);
}

void store_atomically(void* address, unsigned value) {
    note(address, 4, true, true);
    *static_cast<unsigned*>(address) = value;
}

// A kernel that is built with -fsanitize=thread calls these at each access to memory.
#define HOOKS(bytes)                                                           \
    void __tsan_read##bytes(void* p) { note(p, bytes, false); }                \
    void __tsan_write##bytes(void* p) { note(p, bytes, true); }                \
    void __tsan_unaligned_read##bytes(void* p) { note(p, bytes, false); }      \
    void __tsan_unaligned_write##bytes(void* p) { note(p, bytes, true); }
extern "C" {
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_init() {}
void* __tsan_memset(void* to, int byte, size_t bytes) { return note(to, bytes, true), memset(to, byte, bytes); }
void* __tsan_memmove(void* to, const void* from, size_t bytes) {
    return note(from, bytes, false), note(to, bytes, true), memmove(to, from, bytes);
}
void* __tsan_memcpy(void* to, const void* from, size_t bytes) { return __tsan_memmove(to, from, bytes); }
}

int main() {
    unsigned grid[3], count;
    take(grid, sizeof grid);
    take(&count, sizeof count);
    for (unsigned i = 0; i < count; i++) {
        take(&sizes[i], 4);
        take(&is_written[i], 4);
        take(buffers[i] = static_cast<char*>(malloc(sizes[i] + 16)), sizes[i]);
    }
    poison(offers, sizeof offers);
    for (unsigned i = 0; i < description.invocations; i++) {
        seat(coroutines[i].self, i, getenv("STAND_IN_LANES"));
        if (description.waits) start(coroutines[i]);
    }
    for (unsigned z = 0; z < grid[2]; z++) {
        for (unsigned y = 0; y < grid[1]; y++) {
            for (unsigned x = 0; x < grid[0]; x++) run_workgroup(x, y, z);
        }
    }
    for (unsigned i = 0; i < count; i++) {
        if (is_written[i]) fwrite(buffers[i], 1, sizes[i], stdout);
    }
}
