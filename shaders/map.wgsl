// Element-wise work that no convolution can absorb: a residual add in training, dropout, and the
// gradients of pooling and gating.
//   y[n,pixel,c] = (x[n,pixel,c] + spread[n,c] / pixels) * dropout
// `runs` threads take turns at one sample's pixels, for one vec4. Overwrites y.

// import common/grid.wgsl
// import common/load.wgsl
// import common/store.wgsl
// import common/random.wgsl

const INPUT = true;
const SPREAD = false;
const DROPOUT = false;
// Loads that a thread has in flight.
const UNROLL = 1;

struct Params {
    pixels: i32,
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
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    if outside(group_id, local_id) {
        return;
    }
    let vec4s = p.grid.columns;
    let sample = quotient(min(at.row, p.grid.rows - 1), p.runs);
    let end = select(0, p.pixels, at.row < p.grid.rows);
    let affine = x_affine(at.column);
    let opening = x_gate(sample * vec4s + at.column);
    let by = finish(at.column);
    var share = vec4f();
    if SPREAD {
        share = spread[sample * vec4s + at.column] / f32(p.pixels);
    }
    var stats = PartialStats();
    for (var first = remainder(at.row, p.runs); first < end; first += UNROLL * p.runs) {
        var values: array<vec4f, UNROLL>;
        var extras: array<Extras, UNROLL>;
        for (var u = 0; u < UNROLL; u++) {
            let pixel = min(first + u * p.runs, p.pixels - 1);
            let index = (sample * p.pixels + pixel) * vec4s + at.column;
            values[u] = share;
            extras[u] = load_extras(index);
            if INPUT {
                values[u] += ungated(UNPACK(x[index]), affine) * opening;
            }
            if DROPOUT {
                let seed = seeds[sample];
                let e = 4 * (pixel * vec4s + at.column);
                let draws = vec4f(uniform_at(seed, e), uniform_at(seed, e + 1), uniform_at(seed, e + 2), uniform_at(seed, e + 3));
                values[u] = select(values[u] / (1.0 - p.drop_rate), vec4f(), draws < vec4f(p.drop_rate));
            }
        }
        for (var u = 0; u < UNROLL; u++) {
            let pixel = first + u * p.runs;
            if pixel < end {
                store((sample * p.pixels + pixel) * vec4s + at.column, values[u], extras[u], by, &stats);
            }
        }
    }
    store_stats(at.slot, i32(local_id), at.column, stats);
}
