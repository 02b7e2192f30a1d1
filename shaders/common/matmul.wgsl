// The step of every matmul: four input channels times 4 x 4 weights.

// import common/load.wgsl

// The weights from four input channels to four output channels, of a layer that starts at `start`.
fn weight_block(start: i32, input: i32, output: i32, outputs: i32) -> mat4x4f {
    let at = start + 4 * input * outputs + output;
    return mat4x4f(weight(at), weight(at + outputs), weight(at + 2 * outputs), weight(at + 3 * outputs));
}

fn add_matmul(sum: vec4f, block: mat4x4f, v: vec4f) -> vec4f {
    return fma(block[3], v.wwww, fma(block[2], v.zzzz, fma(block[1], v.yyyy, fma(block[0], v.xxxx, sum))));
}
