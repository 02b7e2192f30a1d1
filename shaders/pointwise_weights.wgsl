// Pointwise convolution and linear layer, gradient of the weights and the bias.
//   dw[k, n] = sum over the rows of x[row, k] * dy[row, n]      db[n] = sum of dy[row, n]
// The sum is split by rows (split-K). A thread keeps INPUTS x OUTPUTS blocks of 4 x 4 in registers
// over one split, and overwrites them in that split's partial dw; db is the partial's last row.

// import common/grid.wgsl
// import common/load.wgsl

const INPUTS = 2;
const OUTPUTS = 2;
const WITH_BIAS = false;
// Whether neighbouring threads take neighbouring input channels, or output channels.
const THREADS_ON_INPUTS = false;

struct Params {
    rows: i32,
    pixels: i32,
    inputs: i32,
    outputs: i32,
    split_rows: i32,
    // Tiles along the side that the threads are not on.
    other_tiles: i32,
    destination: i32,
    @align(16) grid: Grid,
    @align(16) load: Load,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(7) var<storage, read_write> dw: array<STORED>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    if outside(group_id, local_id) {
        return;
    }
    let thread_tile = at.row;
    let k_split = at.column / p.other_tiles;
    let other_tile = at.column - k_split * p.other_tiles;
    let first_input = select(other_tile, thread_tile, THREADS_ON_INPUTS) * INPUTS;
    let first_output = select(thread_tile, other_tile, THREADS_ON_INPUTS) * OUTPUTS;

    var affines: array<Affine, INPUTS>;
    for (var i = 0; i < INPUTS; i++) {
        affines[i] = x_affine(min(first_input + i, p.inputs - 1));
    }
    var slopes: array<NormSlope, OUTPUTS>;
    for (var o = 0; o < OUTPUTS; o++) {
        slopes[o] = dy_slope(min(first_output + o, p.outputs - 1));
    }
    var sums: array<vec4f, 4 * INPUTS * OUTPUTS>;
    var biases: array<vec4f, OUTPUTS>;
    let end = min((k_split + 1) * p.split_rows, p.rows);
    for (var row = k_split * p.split_rows; row < end; row++) {
        var gradients: array<vec4f, OUTPUTS>;
        for (var o = 0; o < OUTPUTS; o++) {
            gradients[o] = gradient(fetch_gradient(row * p.outputs + min(first_output + o, p.outputs - 1)), slopes[o]);
            if WITH_BIAS {
                biases[o] += gradients[o];
            }
        }
        for (var i = 0; i < INPUTS; i++) {
            let k = min(first_input + i, p.inputs - 1);
            let input = view(fetch_view(row, p.pixels, p.inputs, k), affines[i]);
            for (var o = 0; o < OUTPUTS; o++) {
                for (var j = 0; j < 4; j++) {
                    const SUM = (4 * i + j) * OUTPUTS + o;
                    sums[SUM] = fma(vec4f(input[j]), gradients[o], sums[SUM]);
                }
            }
        }
    }

    let start = p.destination + k_split * (4 * p.inputs + i32(WITH_BIAS)) * p.outputs;
    for (var o = 0; o < OUTPUTS; o++) {
        let vec4_index = start + first_output + o;
        for (var i = 0; i < INPUTS; i++) {
            if first_output + o < p.outputs && first_input + i < p.inputs {
                for (var j = 0; j < 4; j++) {
                    dw[vec4_index + (4 * (first_input + i) + j) * p.outputs] = PACK(sums[(4 * i + j) * OUTPUTS + o]);
                }
            }
        }
        if WITH_BIAS {
            if first_output + o < p.outputs && first_input == 0 {
                dw[vec4_index + 4 * p.inputs * p.outputs] = PACK(biases[o]);
            }
        }
    }
}
