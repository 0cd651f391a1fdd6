// Each invocation writes one word of the output: a constant, a copy, four bytes packed, or one byte unpacked.
// The bytes of the last word that lie past the output's end keep their value.
struct Params {
    words: u32,
    last_mask: u32,
    mode: u32,
    constant: u32,
}
@group(0) @binding(0) var<storage, read> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

fn byte(i: u32) -> u32 {
    return input[min(i, arrayLength(&input) - 1u)] & 0xffu;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let i = (group.y * 65535u + group.x) * 256u + thread;
    if i >= params.words {
        return;
    }
    var word = params.constant;
    if params.mode == 1u {
        word = input[i];
    } else if params.mode == 2u {
        word = byte(4u * i) | (byte(4u * i + 1u) << 8u) | (byte(4u * i + 2u) << 16u) | (byte(4u * i + 3u) << 24u);
    } else if params.mode == 3u {
        word = (input[i / 4u] >> (8u * (i % 4u))) & 0xffu;
    }
    if i == params.words - 1u {
        word = (word & params.last_mask) | (output[i] & ~params.last_mask);
    }
    output[i] = word;
}
