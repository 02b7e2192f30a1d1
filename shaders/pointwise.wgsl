// Pointwise convolution and linear layer, or with BACKWARD the gradient of their input.
//   y[row, n] = sum over k of x[row, k] * w[k, n]      dx[row, k] = sum over n of dy[row, n] * w[k, n]
// A row is a pixel. A thread keeps ROWS x COLUMNS vec4s in registers and does `passes` such tiles,
// so that it leaves one tally for all of them. Overwrites y.

const ROWS = 4;
const COLUMNS = 2;
const BACKWARD = false;
// Every tile lies within one sample, so its rows share a gate.
const ONE_GATE = false;

struct Params {
    rows: i32,
    pixels: i32,
    depth: i32,
    passes: i32,
    weights: i32,
    @align(16) grid: Grid,
    @align(16) load: Load,
    @align(16) store: Store,
}

@group(0) @binding(0) var<uniform> p: Params;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let at = place(thread);
    if at.row >= p.grid.rows {
        return;
    }
    let width = p.store.columns;
    var columns: array<i32, COLUMNS>;
    for (var c = 0; c < COLUMNS; c++) {
        columns[c] = min(at.column * COLUMNS + c, width - 1);
    }
    var tallies: array<Tally, COLUMNS>;
    for (var turn = 0; turn < p.passes; turn++) {
        let first = (turn * p.grid.rows + at.row) * ROWS;
        var starts: array<i32, ROWS>;
        var gates: array<i32, ROWS>;
        for (var r = 0; r < ROWS; r++) {
            let row = min(first + r, p.rows - 1);
            starts[r] = row * p.depth;
            if X_GATE && (r == 0 || !ONE_GATE) {
                gates[r] = i32(u32(row) / u32(p.pixels)) * p.depth;
            }
        }
        var sums = array<vec4f, ROWS * COLUMNS>();
        for (var k = 0; k < p.depth; k++) {
            var inputs: array<vec4f, ROWS>;
            if BACKWARD {
                let norm = dy_slope(k);
                for (var r = 0; r < ROWS; r++) {
                    inputs[r] = load_dy(starts[r] + k, norm);
                }
            } else {
                let affine = x_affine(k);
                var opening = vec4f(1.0);
                for (var r = 0; r < ROWS; r++) {
                    if X_GATE && (r == 0 || !ONE_GATE) {
                        opening = x_gate(gates[r] + k);
                    }
                    inputs[r] = ungated(x[starts[r] + k], affine) * opening;
                }
            }
            for (var c = 0; c < COLUMNS; c++) {
                var block: mat4x4f;
                if BACKWARD {
                    block = transpose(weight_block(columns[c], k, p.depth));
                } else {
                    block = weight_block(k, columns[c], width);
                }
                for (var r = 0; r < ROWS; r++) {
                    sums[r * COLUMNS + c] = add_product(sums[r * COLUMNS + c], block, inputs[r]);
                }
            }
        }
        for (var c = 0; c < COLUMNS; c++) {
            if at.column * COLUMNS + c < width {
                let by = finish(columns[c]);
                var tally = tallies[c];
                for (var r = 0; r < ROWS; r++) {
                    if first + r < p.rows {
                        store((first + r) * width + columns[c], sums[r * COLUMNS + c], by, &tally);
                    }
                }
                tallies[c] = tally;
            }
        }
    }
    if STATISTICS || THROUGH_NORM {
        for (var c = 0; c < COLUMNS; c++) {
            if at.column * COLUMNS + c < width {
                store_tally(at.row, columns[c], tallies[c]);
            }
        }
    }
}

// The weights from four input channels to four output channels.
fn weight_block(input: i32, output: i32, outputs: i32) -> mat4x4f {
    let at = p.weights + 4 * input * outputs + output;
    return mat4x4f(weights[at], weights[at + outputs], weights[at + 2 * outputs], weights[at + 3 * outputs]);
}

fn add_product(sum: vec4f, block: mat4x4f, v: vec4f) -> vec4f {
    return fma(block[3], v.wwww, fma(block[2], v.zzzz, fma(block[1], v.yyyy, fma(block[0], v.xxxx, sum))));
}
