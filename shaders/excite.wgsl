// Pooling and two small linear layers in one dispatch: squeeze-excite, or the start of the head.
//   pooled = scale * sum over the rows of x
//   hidden = activation(pooled * w1 + b1)      y = activation(hidden * w2 + b2)
// A workgroup does one sample. Overwrites pooled, hidden and y.

// Columns of the three vectors; none exceeds WORKGROUP.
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

const_assert STASH >= 2 * WORKGROUP;

// A layer's input lies after the teams' part of the stash. Thread c gets column c of the result.
fn linear(lane: i32, layer: Linear, inputs: i32, outputs: i32) -> vec4f {
    let team = min(WORKGROUP / outputs, inputs);
    let column = remainder(lane, outputs);
    let bias = weights[layer.bias + column];
    var sum = vec4f();
    workgroupBarrier();
    for (var first = quotient(lane, outputs); first < inputs; first += UNROLL * team) {
        for (var u = 0; u < UNROLL; u++) {
            let k = min(first + u * team, inputs - 1);
            let input = select(vec4f(), stash[WORKGROUP + k], first + u * team < inputs);
            sum = add_product(sum, weight_block(layer.weights, k, column, outputs), input);
        }
    }
    return team_sum(lane, outputs, team, sum) + bias;
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let sample = i32(group_index(thread));
    let lane = i32(thread.lane);
    if sample >= p.samples {
        return;
    }
    let team = min(WORKGROUP / INPUTS, p.rows);
    let part = sum_rows(sample, p.rows, INPUTS, remainder(lane, INPUTS), quotient(lane, INPUTS), team);
    let mean = team_sum(lane, INPUTS, team, part) * p.scale;
    if lane < INPUTS {
        pooled[sample * INPUTS + lane] = mean;
        stash[WORKGROUP + lane] = mean;
    }
    let middle = activate(HIDDEN_ACTIVATION, linear(lane, p.first, INPUTS, HIDDEN));
    if lane < HIDDEN {
        hidden[sample * HIDDEN + lane] = middle;
        stash[WORKGROUP + lane] = activate(LOAD_ACTIVATION, middle);
    }
    let result = activate(Y_ACTIVATION, linear(lane, p.second, HIDDEN, OUTPUTS));
    if lane < OUTPUTS {
        y[sample * OUTPUTS + lane] = result;
    }
}
