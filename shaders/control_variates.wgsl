// A site takes the global model, which is the weights and then the mean of the sites' first moments.
//   correction = kept * correction + rate * (mean - first)
//   first = mean      second = max(second, (mean * least)²)
// Overwrites the weights, and updates the rest in place.

// import common/grid.wgsl

struct Params {
    kept: f32,
    rate: f32,
    least: f32,
    @align(16) grid: Grid,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> global: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> first_moments: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> second_moments: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> correction: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let i = place(group_id, local_id).row;
    if i < p.grid.rows {
        let mean = global[p.grid.rows + i];
        weights[i] = global[i];
        correction[i] = p.kept * correction[i] + p.rate * (mean - first_moments[i]);
        first_moments[i] = mean;
        second_moments[i] = max(second_moments[i], (mean * p.least) * (mean * p.least));
    }
}
