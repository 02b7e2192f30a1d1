// The table of norms: what merge.wgsl leaves for each four channels, and other kernels' loads and
// stores use. An entry is six vec4s.

// import common/thread.wgsl

// norm(z) = z * scale + shift
const SCALE = 0;
const SHIFT = 1;
const MEAN = 2;
const INVERSE_DEVIATION = 3;
// dz = g * scale + (z - mean) * tilt + offset, where g is the gradient of norm(z)
const TILT = 4;
const OFFSET = 5;

const QUAD = 4 / WIDTH;

// `start` is the tensor's first entry.
fn norm_at(start: i32, vec4_index: i32, field: i32) -> i32 {
    return ((start + quotient(vec4_index, QUAD)) * 6 + field) * QUAD + remainder(vec4_index, QUAD);
}
