// The pointwise kernels for GPUs, alone or both gradients in one dispatch. Together, their
// workgroups alternate so that both reach the same rows at about the same time: the second to
// read dy finds it in the cache, and a small layer fills more of the device.

// import tiled/matmul.wgsl
// import tiled/weights.wgsl

struct Params {
    rows: i32,
    pixels: i32,
    groups: i32,
    weight_groups: i32,
    @align(16) matmul: Matmul,
    @align(16) k_splits: SplitK,
    @align(16) grid: Grid,
    @align(16) load: Load,
    @align(16) store: Store,
}

@group(0) @binding(0) var<uniform> p: Params;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    run(group_id, local_id);
}

fn run(group_id: vec3u, local_id: u32) {
    let group = group_index(group_id);
    let local_index = i32(local_id);
    if group >= p.groups {
        return;
    }
    if MATMUL && WEIGHTS {
        let earlier = quotient(group * p.weight_groups + p.groups - 1, p.groups);
        if (group + 1) * p.weight_groups > earlier * p.groups {
            weight_gradient(earlier, local_index);
        } else {
            matmul(group - earlier, local_index);
        }
    }
    if !WEIGHTS {
        matmul(group, local_index);
    }
    if !MATMUL {
        weight_gradient(group, local_index);
    }
}
