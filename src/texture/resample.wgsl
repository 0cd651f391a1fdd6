// Each invocation makes one pixel, from the taps of a triangle filter. The kernel that follows defines `color_at`.
struct Params {
    // Origins and sizes.
    source: vec4<i32>,
    destination: vec4<i32>,
    scale: vec4<f32>,
    bias: vec4<f32>,
    padding: vec4<f32>,
    yuv: vec4<f32>,
    written: vec2<u32>,
    kind: u32,
    colors: u32,
    width: u32,
    pixel_stride: u32,
    channel_stride: u32,
    choices: u32,
}

fn choice(byte: u32) -> u32 { return (params.choices >> (8u * byte)) & 0xffu; }
fn channel_count() -> u32 { return choice(2u); }
fn swap_if_bgr(color: vec4<f32>) -> vec4<f32> { return select(color, color.bgra, choice(3u) == 1u); }

fn first_element(pixel: vec2<u32>) -> u32 {
    return (pixel.y * params.width + pixel.x) * params.pixel_stride;
}

fn encode_srgb(c: vec3<f32>) -> vec3<f32> {
    return select(1.055 * pow(max(c, vec3(0.003)), vec3(1.0 / 2.4)) - 0.055, 12.92 * c, c <= vec3(0.0031308));
}

fn transfer(color: vec4<f32>) -> vec4<f32> {
    let c = color.rgb;
    if choice(1u) == 1u {
        let curved = pow((max(c, vec3(0.04)) + 0.055) / 1.055, vec3(2.4));
        return vec4(select(curved, c / 12.92, c <= vec3(0.04045)), color.a);
    } else if choice(1u) == 2u {
        return vec4(encode_srgb(c), color.a);
    }
    return color;
}

// Lengths count in steps of 1 / (2 * to) of a source pixel, so that every centre is a whole number.
fn resample(pixel: vec2<i32>) -> vec4<f32> {
    let size = params.source.zw;
    let to = params.destination.zw;
    let center = (2 * pixel + 1) * size;
    if choice(0u) == 0u {
        return color_at(vec2<u32>(params.source.xy + center / (2 * to)));
    }
    let radius = 2 * select(to, max(size, to), choice(0u) == 2u);
    // Only taps whose weight isn't zero, so that an infinity beside a pixel stays out of it.
    let first = max(center - radius + to, vec2(0)) / (2 * to);
    let last = min((center + radius - to - 1) / (2 * to), size - 1);
    let unit = 1.0 / vec2<f32>(radius);
    var sum = vec4<f32>();
    var total = vec2<f32>();
    for (var y = first.y; y <= last.y; y++) {
        var row = vec4<f32>();
        total.x = 0.0;
        for (var x = first.x; x <= last.x; x++) {
            let weight = f32(radius.x - abs((2 * x + 1) * to.x - center.x)) * unit.x;
            row += weight * color_at(vec2<u32>(params.source.xy + vec2(x, y)));
            total.x += weight;
        }
        let weight = f32(radius.y - abs((2 * y + 1) * to.y - center.y)) * unit.y;
        sum += weight * row;
        total.y += weight;
    }
    return sum / (total.x * total.y);
}
