
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var chroma: texture_2d<f32>;

const GRAY = 1u;
const SRGB = 2u;
const YUV = 3u;
const FULL_YUV = 4u;

fn color_at(pixel: vec2<u32>) -> vec4<f32> {
    var color = textureLoad(picture, pixel, 0);
    if params.kind == GRAY {
        color = vec4(color.rrr, 1.0);
    } else if params.kind == SRGB {
        // The device has decoded the bytes, and may be off by 1e-3. A view that doesn't decode needs `view_formats`.
        color = vec4(round(255.0 * encode_srgb(color.rgb)) / 255.0, color.a);
    } else if params.kind >= YUV {
        let y = select((255.0 * color.r - 16.0) / 219.0, color.r, params.kind == FULL_YUV);
        let c = textureLoad(chroma, pixel / 2u, 0).rg - 128.0 / 255.0;
        let k = params.yuv;
        color = vec4(saturate(y + vec3(k.x * c.y, k.y * c.x + k.z * c.y, k.w * c.x)), 1.0);
    }
    return transfer(color);
}

@compute @workgroup_size(32, 4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if any(id.xy >= params.written) {
        return;
    }
    let pixel = vec2<i32>(id.xy) - params.destination.xy;
    var color = params.padding;
    if all(pixel >= vec2(0)) && all(pixel < params.destination.zw) {
        color = swap_if_bgr(resample(pixel));
        if channel_count() == 1u && params.kind != GRAY {
            color.r = dot(color.rgb, vec3(0.299, 0.587, 0.114));
        }
    }
    color = color * params.scale + params.bias;
    let at = first_element(id.xy);
    store(at, color.r);
    if channel_count() > 1u {
        store(at + params.channel_stride, color.g);
        store(at + 2u * params.channel_stride, color.b);
    }
    if channel_count() > 3u {
        store(at + 3u * params.channel_stride, color.a);
    }
}
