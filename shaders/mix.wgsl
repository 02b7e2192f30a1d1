// The server's aggregation (Eq. 4), in place.
//   global = α * global + (1 - α) * update
// Written as two products, so that α = 0 gives the update to the bit.

// import common/grid.wgsl

struct Params {
    @align(16) grid: Grid,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> alpha: f32;
@group(0) @binding(2) var<storage> update: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> global: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let i = place(group_id, local_id).row;
    if i < p.grid.rows {
        global[i] = alpha * global[i] + (1.0 - alpha) * update[i];
    }
}
