// Copies samples from an array into a batch. Each sample of the batch (the grid's column) names an
// array and a word in it; those that name another array are left alone. A thread copies RUN items.

// import common/grid.wgsl

const RUN = 4;
alias Item = vec4u;

struct Params {
    array_number: i32,
    items: i32,
    first_sample: i32,
    @align(16) grid: Grid,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> origins: array<vec2i>;
@group(0) @binding(2) var<storage> samples: array<Item>;
@group(0) @binding(3) var<storage, read_write> y: array<Item>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    let origin = origins[p.first_sample + at.column];
    if outside(group_id, local_id) || origin.x != p.array_number {
        return;
    }
    var items: array<Item, RUN>;
    for (var r = 0; r < RUN; r++) {
        items[r] = samples[origin.y / WIDTH + min(r * p.grid.rows + at.row, p.items - 1)];
    }
    for (var r = 0; r < RUN; r++) {
        if r * p.grid.rows + at.row < p.items {
            y[at.column * p.items + r * p.grid.rows + at.row] = items[r];
        }
    }
}
