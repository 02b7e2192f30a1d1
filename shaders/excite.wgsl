// Pooling and two small linear layers in one dispatch: squeeze-excite, or the start of the head.
//   pooled = scale * sum over the rows of x
//   hidden = activation(pooled * w1 + b1)      y = activation(hidden * w2 + b2)
// A workgroup does one sample. Overwrites pooled, hidden and y.

// import common/load.wgsl
// import common/matmul.wgsl
// import common/pool.wgsl
// import common/reduce.wgsl

// Vec4s of the three vectors; none exceeds WORKGROUP.
const INPUTS = 4;
const HIDDEN = 2;
const OUTPUTS = 4;
const HIDDEN_ACTIVATION = 0;
// In training, `hidden` is stored raw and activated as it is loaded.
const LOAD_ACTIVATION = 0;
const Y_ACTIVATION = 0;

struct Linear {
    weights: i32,
    bias: i32,
}

struct Params {
    samples: i32,
    rows: i32,
    scale: f32,
    @align(16) first: Linear,
    @align(16) second: Linear,
    @align(16) load: Load,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(7) var<storage, read_write> y: array<vec4f>;
@group(0) @binding(8) var<storage, read_write> pooled: array<vec4f>;
@group(0) @binding(9) var<storage, read_write> hidden: array<vec4f>;

const_assert WORKGROUP_MEMORY >= 2 * WORKGROUP;

// A layer's input lies after the reduction groups' part of workgroup memory. Thread c gets vec4 c of the result.
fn linear(local_index: i32, layer: Linear, inputs: i32, outputs: i32) -> vec4f {
    let reduction = min(WORKGROUP / outputs, inputs);
    let vec4_index = remainder(local_index, outputs);
    let bias = weight(layer.bias + vec4_index);
    var sum = vec4f();
    workgroupBarrier();
    for (var first = quotient(local_index, outputs); first < inputs; first += UNROLL * reduction) {
        for (var u = 0; u < UNROLL; u++) {
            let k = min(first + u * reduction, inputs - 1);
            let input = select(vec4f(), workgroup_memory[WORKGROUP + k], first + u * reduction < inputs);
            sum = add_matmul(sum, weight_block(layer.weights, k, vec4_index, outputs), input);
        }
    }
    return reduce(local_index, outputs, reduction, sum) + bias;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let sample = group_index(group_id);
    let local_index = i32(local_id);
    if sample >= p.samples {
        return;
    }
    let reduction = min(WORKGROUP / INPUTS, p.rows);
    let part = sum_rows(sample, p.rows, INPUTS, remainder(local_index, INPUTS), quotient(local_index, INPUTS), reduction);
    let mean = reduce(local_index, INPUTS, reduction, part) * p.scale;
    if local_index < INPUTS {
        pooled[sample * INPUTS + local_index] = mean;
        workgroup_memory[WORKGROUP + local_index] = mean;
    }
    let middle = activate(HIDDEN_ACTIVATION, linear(local_index, p.first, INPUTS, HIDDEN));
    if local_index < HIDDEN {
        hidden[sample * HIDDEN + local_index] = middle;
        workgroup_memory[WORKGROUP + local_index] = activate(LOAD_ACTIVATION, middle);
    }
    let result = activate(Y_ACTIVATION, linear(local_index, p.second, HIDDEN, OUTPUTS));
    if local_index < OUTPUTS {
        y[sample * OUTPUTS + local_index] = result;
    }
}
