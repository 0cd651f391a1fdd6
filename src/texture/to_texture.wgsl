
@group(0) @binding(0) var<storage, read> words: array<u32>;
@group(0) @binding(1) var<storage, read> palette: array<vec4<f32>>;

fn element(i: u32) -> f32 {
    switch params.kind {
        case 0u: { return bitcast<f32>(words[i]); }
        case 1u: { return unpack2x16float(words[i / 2u] >> (16u * (i % 2u))).x; }
        case 2u: { return bitcast<f32>((words[i / 2u] >> (16u * (i % 2u))) << 16u); }
        case 3u: { return f32(words[i]); }
        case 4u: { return f32(bitcast<i32>(words[i])); }
        default: {}
    }
    let low = words[2u * i];
    let high = words[2u * i + 1u];
    if params.kind == 6u && high >= 0x80000000u {
        return -(4294967296.0 * f32(~high) + f32(~low) + 1.0);
    }
    return 4294967296.0 * f32(high) + f32(low);
}

fn color_at(pixel: vec2<u32>) -> vec4<f32> {
    let at = first_element(pixel);
    var values = vec4<f32>();
    for (var channel = 0u; channel < channel_count(); channel++) {
        values[channel] = element(at + channel * params.channel_stride);
    }
    var color = swap_if_bgr(values * params.scale + params.bias);
    if params.colors > 0u {
        let index = floor(color.r + 0.5);
        let is_listed = index >= 0.0 && index < f32(params.colors);
        color = select(vec4<f32>(), palette[u32(select(0.0, index, is_listed))], is_listed);
    } else if channel_count() < 4u {
        color = vec4(select(color.rgb, color.rrr, channel_count() == 1u), 1.0);
    }
    return transfer(color);
}

@compute @workgroup_size(32, 4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if all(id.xy < params.written) {
        textureStore(picture, params.destination.xy + vec2<i32>(id.xy), resample(vec2<i32>(id.xy)));
    }
}
