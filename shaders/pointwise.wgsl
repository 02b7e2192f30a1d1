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
    if at.outside {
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
                gates[r] = quotient(row, p.pixels) * p.depth;
            }
        }
        var sums = array<vec4f, ROWS * COLUMNS>();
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
                    inputs[r] = ungated(V(x[starts[r] + k]), affine) * opening;
                }
            }
            for (var c = 0; c < COLUMNS; c++) {
                var block: mat4x4f;
                if BACKWARD {
                    block = transpose(weight_block(p.weights, columns[c], k, p.depth));
                } else {
                    block = weight_block(p.weights, k, columns[c], width);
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
                        let index = (first + r) * width + columns[c];
                        store(index, sums[r * COLUMNS + c], load_extras(index), by, &tally);
                    }
                }
                tallies[c] = tally;
            }
        }
    }
    for (var c = 0; c < COLUMNS; c++) {
        store_tally(at.slot, i32(thread.lane), at.column * COLUMNS + c, tallies[c]);
    }
}
