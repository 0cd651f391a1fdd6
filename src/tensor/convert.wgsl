// Each invocation writes four words of the output, a workgroup's width apart, and converts all elements that lie in them.
// Floats stay integers throughout, so it needs no f16, and NaNs and subnormals survive any compiler.
struct Format {
    kind: u32,
    // Those of a value, and those that it takes in a buffer.
    bits: u32,
    stored: u32,
    fraction: u32,
    bias: i32,
    // The code of a float's highest finite value.
    highest: u32,
}

// The two formats are spelled out, as a struct in a uniform would be padded.
struct Params {
    from_kind: u32,
    from_bits: u32,
    from_stored: u32,
    from_fraction: u32,
    from_bias: i32,
    from_highest: u32,
    to_kind: u32,
    to_bits: u32,
    to_stored: u32,
    to_fraction: u32,
    to_bias: i32,
    to_highest: u32,
    count: u32,
    words: u32,
    last_mask: u32,
    clamps: u32,
    // What is added to an f32's fraction before it is cut to a power of two.
    power_bump: u32,
}
@group(0) @binding(0) var<storage, read> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

const IEEE = 0u;
const NAN_ON_TOP = 1u;
const NAN_FOR_MINUS_ZERO = 2u;
const ONLY_NUMBERS = 3u;
const POWERS = 4u;
const SIGNED = 5u;
const UNSIGNED = 6u;
const BOOL = 7u;

const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;

fn ones(bits: u32) -> u32 {
    return 0xffffffffu >> (32u - min(bits, 32u));
}

fn negated(a: vec2<u32>) -> vec2<u32> {
    return vec2(0u - a.x, ~a.y + u32(a.x == 0u));
}

// Integers have 64 bits here, the low word first.
fn extended(code: u32, format: Format) -> vec2<u32> {
    let spare = 32u - format.bits;
    let signed = bitcast<i32>(code << spare) >> spare;
    return select(vec2(code & ones(format.bits), 0u), bitcast<vec2<u32>>(vec2(signed, signed >> 31u)), format.kind == SIGNED);
}

fn load(i: u32, format: Format) -> vec2<u32> {
    if format.stored == 64u {
        return vec2(input[2u * i], input[2u * i + 1u]);
    }
    let width = firstTrailingBit(format.stored);
    let code = extended(input[i >> (5u - width)] >> ((i << width) & 31u), format);
    return select(code, min(code, vec2(1u)), format.kind == BOOL);
}

// The f32 with the same value. A NaN keeps its payload.
fn widen_float(code: u32, format: Format) -> u32 {
    if format.kind == POWERS {
        return select(max(code << 23u, 0x00400000u), NAN, code > format.highest);
    }
    if format.bias == 127 {
        return code << (32u - format.bits);
    }
    let sign = (code << (32u - format.bits)) & SIGN;
    let size = code & ones(format.bits - 1u);
    let aligned = size << (23u - format.fraction);
    if size > format.highest {
        return sign | INFINITY | aligned;
    }
    if size == 0u {
        return select(sign, NAN, sign != 0u && format.kind == NAN_FOR_MINUS_ZERO);
    }
    if size >> format.fraction == 0u {
        return sign | (bitcast<u32>(f32(size)) - ((u32(format.bias) + format.fraction - 1u) << 23u));
    }
    return sign | (aligned + (u32(127 - format.bias) << 23u));
}

// An f32 whose last bit says whether any were dropped, so that rounding it again rounds once.
fn float_of_integer(value: vec2<u32>, is_negative: bool) -> u32 {
    let size = select(value, negated(value), is_negative);
    let words = select(size, vec2(0u, size.x), size.y == 0u);
    if words.y == 0u {
        return 0u;
    }
    let zeros = countLeadingZeros(words.y);
    let top = (words.y << zeros) | ((words.x >> 1u) >> (31u - zeros));
    let exponent = select(189u, 157u, size.y == 0u) - zeros;
    let is_inexact = ((top & 255u) | (words.x << zeros)) != 0u;
    return select(0u, SIGN, is_negative) | ((exponent << 23u) + (top >> 8u)) | u32(is_inexact);
}

// The whole part, saturated to 64 or 32 bits. A narrower integer wraps from an i32. NaN gives 0.
fn integer_of_float(float: u32, format: Format) -> vec2<u32> {
    let size = float & ~SIGN;
    let is_signed = format.kind == SIGNED || format.bits < 32u;
    if size < 0x3f800000u || size > INFINITY || (float >= SIGN && !is_signed) {
        return vec2(0u);
    }
    let exponent = (size >> 23u) - 127u;
    if exponent >= max(format.bits, 32u) - u32(is_signed) {
        let top = 0xffffffffu >> u32(is_signed);
        let highest = select(vec2(top, 0u), vec2(0xffffffffu, top), format.bits == 64u);
        return select(highest, ~highest, float >= SIGN);
    }
    let top = (size << 8u) | SIGN;
    let high = top >> (31u - (exponent & 31u));
    let whole = select(vec2(high, 0u), vec2((top << 1u) << (exponent & 31u), high), exponent >= 32u);
    return select(whole, negated(whole), float >= SIGN);
}

fn power_of_float(size: u32) -> u32 {
    if size >= INFINITY {
        return 255u;
    }
    // The least power, 2^-127, is a subnormal: those have one bit less of fraction.
    if size < 0x00800000u {
        return u32(size + (params.power_bump >> 1u) >= 0x00800000u);
    }
    return min((size + params.power_bump) >> 23u, 255u - params.clamps);
}

// Rounds an f32 to the nearest code, with ties to even.
fn narrow_float(float: u32, format: Format) -> u32 {
    let size = float & ~SIGN;
    if format.bits == 32u {
        return float;
    }
    if format.kind == POWERS {
        return power_of_float(size);
    }
    let top = 1u << (format.bits - 1u);
    let sign = select(0u, top, float >= SIGN);
    let field = max(size >> 23u, 1u);
    let exponent = i32(field) - 127 + format.bias;
    let digits = size - ((field - 1u) << 23u);
    let shift = min(23u - format.fraction + u32(max(1 - exponent, 0)), 25u);
    let steps = (digits + ones(shift - 1u) + ((digits >> shift) & 1u)) >> shift;
    var code = (u32(max(exponent - 1, 0)) << format.fraction) + steps;
    if size > INFINITY {
        if format.kind == ONLY_NUMBERS {
            return sign ^ top;
        }
        code = format.highest + 1u;
        if format.kind == IEEE {
            let payload = (size & 0x007fffffu) >> (23u - format.fraction);
            code |= select(payload, 1u << (format.fraction - 1u), payload == 0u);
        }
    } else {
        code = min(code, format.highest + u32(params.clamps == 0u && format.kind != ONLY_NUMBERS));
    }
    return select(sign | code, code, format.kind == NAN_FOR_MINUS_ZERO && code == 0u);
}

fn convert(code: vec2<u32>, source: Format, to: Format) -> vec2<u32> {
    var whole = code;
    if source.kind < SIGNED {
        let float = widen_float(code.x, source);
        if to.kind < SIGNED {
            return vec2(narrow_float(float, to), 0u);
        }
        whole = select(integer_of_float(float, to), vec2(float & ~SIGN, 0u), to.kind == BOOL);
        // ONNX leaves this open, and its reference gives 0.
        if to.bits < 8u && extended(whole.x, to).x != whole.x {
            whole.x = 0u;
        }
    } else if to.kind < SIGNED {
        return vec2(narrow_float(float_of_integer(code, source.kind == SIGNED && code.y >= SIGN), to), 0u);
    }
    if to.kind == BOOL {
        return vec2(u32((whole.x | whole.y) != 0u), 0u);
    }
    if to.bits == 64u {
        return whole;
    }
    if params.clamps != 0u {
        let highest = i32(ones(to.bits - u32(to.kind == SIGNED)));
        whole.x = bitcast<u32>(clamp(bitcast<i32>(whole.x), select(0, ~highest, to.kind == SIGNED), highest));
    }
    return extended(whole.x, to);
}

fn bfloat_of_float(float: u32) -> u32 {
    let high = float >> 16u;
    let nan = high | select(0u, 0x40u, (high & 0x7fu) == 0u);
    return select((float + 0x7fffu + (high & 1u)) >> 16u, nan, (float & ~SIGN) > INFINITY);
}

fn word_at(at: u32, source: Format, to: Format) -> u32 {
    // Every op on bfloat16 takes these two ways, so they skip the general one.
    if source.bias == 127 && to.bias == 127 {
        if source.bits == 16u && to.bits == 32u {
            return (input[at / 2u] >> (16u * (at % 2u))) << 16u;
        }
        if source.bits == 32u && to.bits == 16u {
            let second = input[min(2u * at + 1u, params.count - 1u)];
            return bfloat_of_float(input[2u * at]) | (bfloat_of_float(second) << 16u);
        }
    }
    let is_wide = to.stored == 64u;
    let each = max(32u >> firstTrailingBit(to.stored), 1u);
    let first = select(at * each, at / 2u, is_wide);
    var word = 0u;
    for (var k = 0u; k < min(each, params.count - first); k++) {
        let value = convert(load(first + k, source), source, to);
        word |= (select(value.x, value.y, is_wide && at % 2u == 1u) & ones(to.stored)) << (k * to.stored);
    }
    return word;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let p = params;
    let source = Format(p.from_kind, p.from_bits, p.from_stored, p.from_fraction, p.from_bias, p.from_highest);
    let to = Format(p.to_kind, p.to_bits, p.to_stored, p.to_fraction, p.to_bias, p.to_highest);
    let first = (group.y * 65535u + group.x) * 1024u + thread;
    for (var at = first; at < min(first + 1024u, p.words); at += 256u) {
        var word = word_at(at, source, to);
        // The bytes of the last word that lie past the output's end keep their value.
        if at == p.words - 1u {
            word = (word & p.last_mask) | (output[at] & ~p.last_mask);
        }
        output[at] = word;
    }
}
