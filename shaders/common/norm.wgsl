// What batch_norm.wgsl leaves for four channels, and the loads and stores of other kernels use.

struct Norm {
    // norm(z) = z * scale + shift
    scale: vec4f,
    shift: vec4f,
    mean: vec4f,
    inverse_deviation: vec4f,
    // dz = g * scale + (z - mean) * tilt + offset, where g is the gradient of norm(z)
    tilt: vec4f,
    offset: vec4f,
}
