// Element-wise work that no convolution can absorb: a residual add in training, dropout, and the
// gradients of pooling and gating.
//   y[n,pixel,c] = (x[n,pixel,c] + spread[n,c] / pixels) * dropout
// A thread does a run of one sample's pixels for four channels. Overwrites y.

const INPUT = true;
const SPREAD = false;
const DROPOUT = false;

struct Params {
    pixels: i32,
    run: i32,
    runs: i32,
    drop_rate: f32,
    @align(16) grid: Grid,
    @align(16) load: Load,
    @align(16) store: Store,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(11) var<storage> spread: array<vec4f>;
@group(0) @binding(12) var<storage> seeds: array<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let at = place(thread);
    if at.row >= p.grid.rows {
        return;
    }
    let columns = p.grid.columns;
    let sample = at.row / p.runs;
    let first = (at.row - sample * p.runs) * p.run;
    let affine = x_affine(at.column);
    let opening = x_gate(sample * columns + at.column);
    let by = finish(at.column);
    var share = vec4f();
    if SPREAD {
        share = spread[sample * columns + at.column] / f32(p.pixels);
    }
    var tally = Tally();
    for (var pixel = first; pixel < min(first + p.run, p.pixels); pixel++) {
        let index = (sample * p.pixels + pixel) * columns + at.column;
        var value = share;
        if INPUT {
            value += ungated(x[index], affine) * opening;
        }
        if DROPOUT {
            let seed = seeds[sample];
            let e = 4 * (pixel * columns + at.column);
            let draws = vec4f(uniform_at(seed, e), uniform_at(seed, e + 1), uniform_at(seed, e + 2), uniform_at(seed, e + 3));
            value = select(value / (1.0 - p.drop_rate), vec4f(), draws < vec4f(p.drop_rate));
        }
        store(index, value, by, &tally);
    }
    store_tally(at.row, at.column, tally);
}
