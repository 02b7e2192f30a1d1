// What every kernel shares: its workgroup, its vector type and its index arithmetic.
//
// An entry point takes each built-in as an argument of its own. A struct of them would mix what is
// the same in a workgroup with what is not, and Tint would then refuse every barrier.

// Threads in a workgroup.
const WORKGROUP = 64;

// A thread treats four neighbouring channels as one number, a vec4. The depthwise kernels may
// narrow it to a WIDTH of 2 or 1; their counts of vec4s are then counts of such vectors.
const WIDTH = 4;
alias V = vec4f;
alias V_BITS = vec4i;

// Its uses take turns, with barriers between them.
const WORKGROUP_MEMORY = 1;
var<workgroup> workgroup_memory: array<V, WORKGROUP_MEMORY>;

// A dispatch that is too long for one axis is folded into rows and planes of this side, so some
// workgroups are surplus. It is a constant because on Direct3D 12 naga gives `num_workgroups` to
// the entry function alone.
const FOLD = 4096;

fn group_index(group_id: vec3u) -> i32 {
    return i32((group_id.z * FOLD + group_id.y) * FOLD + group_id.x);
}

// A loop from 0 to a constant is unrolled before compiling, unless its bound passes through this.
fn no_unroll(count: i32) -> i32 {
    return count;
}

// For numbers that are never negative, which signed division would pay to allow for.
fn quotient(a: i32, b: i32) -> i32 {
    return i32(u32(a) / u32(b));
}

fn remainder(a: i32, b: i32) -> i32 {
    return i32(u32(a) % u32(b));
}

fn within(position: i32, extent: i32) -> bool {
    return u32(position) < u32(extent);
}
