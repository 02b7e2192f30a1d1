// The device's two ceilings: a copy, and multiply-adds that wait for no memory. Overwrites y.

// import common/grid.wgsl

// Independent chains, which hide the latency of a multiply-add.
const CHAINS = 8;

struct Params {
    turns: i32,
    @align(16) grid: Grid,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn copy(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    if !outside(group_id, local_id) {
        y[at.row] = x[at.row];
    }
}

// Each turn does 8 x CHAINS x 4 multiply-adds.
@compute @workgroup_size(WORKGROUP)
fn multiply_add(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    if outside(group_id, local_id) {
        return;
    }
    let value = x[at.row];
    var sums: array<vec4f, CHAINS>;
    for (var c = 0; c < CHAINS; c++) {
        sums[c] = value + f32(c);
    }
    for (var turn = 0; turn < p.turns; turn++) {
        for (var repeat = 0; repeat < 8; repeat++) {
            for (var c = 0; c < CHAINS; c++) {
                sums[c] = fma(sums[c], value.xxxx, value.yyyy);
            }
        }
    }
    var total = vec4f();
    for (var c = 0; c < CHAINS; c++) {
        total += sums[c];
    }
    y[at.row] = total;
}
