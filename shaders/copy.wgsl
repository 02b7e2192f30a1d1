// Copies words between places that a binding's offset cannot reach. Overwrites that part of y.

// import common/grid.wgsl

struct Params {
    source: i32,
    destination: i32,
    @align(16) grid: Grid,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let i = place(group_id, local_id).row;
    if i < p.grid.rows {
        y[p.destination + i] = x[p.source + i];
    }
}
