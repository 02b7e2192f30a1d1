// Sums over rows: pooling, the gradient of a gate, the losses.
//   y[group, c] = scale * sum over the group's rows of x[row, c]
// With GATE_GRADIENT each x is multiplied by dy, and the sum by the slope of the gate.
// Overwrites y, or adds to it if `accumulate` is set.

// import common/load.wgsl
// import common/pool.wgsl
// import common/reduce.wgsl

const REDUCTION_SIZE = 1;
const REDUCTIONS = WORKGROUP / REDUCTION_SIZE;

struct Params {
    groups: i32,
    rows: i32,
    vec4s: i32,
    scale: f32,
    destination: i32,
    accumulate: i32,
    @align(16) load: Load,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(7) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let local_index = i32(local_id);
    let item = group_index(group_id) * REDUCTIONS + remainder(local_index, REDUCTIONS);
    let busy = item < p.groups * p.vec4s;
    var sum = vec4f();
    if busy {
        sum = sum_rows(quotient(item, p.vec4s), p.rows, p.vec4s, remainder(item, p.vec4s), quotient(local_index, REDUCTIONS), REDUCTION_SIZE);
    }
    sum = reduce(local_index, REDUCTIONS, REDUCTION_SIZE, sum) * p.scale;
    if busy && local_index < REDUCTIONS {
        if GATE_GRADIENT {
            sum *= slope(HARD_SIGMOID, UNPACK(gate[item]));
        }
        if p.accumulate != 0 {
            sum += y[p.destination + item];
        }
        y[p.destination + item] = sum;
    }
}
