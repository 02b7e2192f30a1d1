// Pointwise convolution and linear layer, or with BACKWARD the gradient of their input.
//   y[row, n] = sum over k of x[row, k] * w[k, n]      dx[row, k] = sum over n of dy[row, n] * w[k, n]
// A row is a pixel. A thread keeps ROWS x VEC4S vec4s in registers and does `passes` such tiles,
// so that its partial statistics cover all of them. Overwrites y.
//
// This is the plainest convolution, and the one to read first. `place` gives the thread its rows
// and output channels. For each four input channels it loads x through the load options, and adds
// a 4 x 4 block of weights times x to its sums. `store` applies the store options. The values of
// the constants below are defaults, which the planner replaces for each layer.

// import common/grid.wgsl
// import common/load.wgsl
// import common/store.wgsl
// import common/matmul.wgsl

const ROWS = 4;
const VEC4S = 2;
const BACKWARD = false;
// Every tile lies within one sample, so its rows share a gate.
const ONE_GATE = false;

struct Params {
    // Pixels in the batch, and in one sample.
    rows: i32,
    pixels: i32,
    // Vec4s in a pixel of x. Those of y are `store.vec4s`.
    depth: i32,
    passes: i32,
    // Where the layer starts in `weights`, in vec4s.
    weights: i32,
    // A row for each thread down the pixels, and a column for each VEC4S output vec4s.
    @align(16) grid: Grid,
    @align(16) load: Load,
    @align(16) store: Store,
}

@group(0) @binding(0) var<uniform> p: Params;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    if outside(group_id, local_id) {
        return;
    }
    let width = p.store.vec4s;
    var vec4s: array<i32, VEC4S>;
    for (var c = 0; c < VEC4S; c++) {
        vec4s[c] = min(at.column * VEC4S + c, width - 1);
    }
    var all_stats: array<PartialStats, VEC4S>;
    for (var turn = 0; turn < p.passes; turn++) {
        let first = (turn * p.grid.rows + at.row) * ROWS;
        var starts: array<i32, ROWS>;
        var gates: array<i32, ROWS>;
        for (var r = 0; r < ROWS; r++) {
            let row = min(first + r, p.rows - 1);
            starts[r] = row * p.depth;
            if X_GATE && (r == 0 || !ONE_GATE) {
                gates[r] = quotient(row, p.pixels) * p.depth;
            }
        }
        var sums = array<vec4f, ROWS * VEC4S>();
        for (var k = 0; k < p.depth; k++) {
            var inputs: array<vec4f, ROWS>;
            if BACKWARD {
                let norm = dy_slope(k);
                for (var r = 0; r < ROWS; r++) {
                    inputs[r] = gradient(fetch_gradient(starts[r] + k), norm);
                }
            } else {
                let affine = x_affine(k);
                var opening = vec4f(1.0);
                for (var r = 0; r < ROWS; r++) {
                    if X_GATE && (r == 0 || !ONE_GATE) {
                        opening = x_gate(gates[r] + k);
                    }
                    inputs[r] = ungated(UNPACK(x[starts[r] + k]), affine) * opening;
                }
            }
            for (var c = 0; c < VEC4S; c++) {
                var block: mat4x4f;
                if BACKWARD {
                    block = transpose(weight_block(p.weights, vec4s[c], k, p.depth));
                } else {
                    block = weight_block(p.weights, k, vec4s[c], width);
                }
                for (var r = 0; r < ROWS; r++) {
                    sums[r * VEC4S + c] = add_matmul(sums[r * VEC4S + c], block, inputs[r]);
                }
            }
        }
        for (var c = 0; c < VEC4S; c++) {
            if at.column * VEC4S + c < width {
                let by = finish(vec4s[c]);
                var stats = all_stats[c];
                for (var r = 0; r < ROWS; r++) {
                    if first + r < p.rows {
                        let index = (first + r) * width + vec4s[c];
                        store(index, sums[r * VEC4S + c], load_extras(index), by, &stats);
                    }
                }
                all_stats[c] = stats;
            }
        }
    }
    for (var c = 0; c < VEC4S; c++) {
        store_stats(at.slot, i32(local_id), at.column * VEC4S + c, all_stats[c]);
    }
}
