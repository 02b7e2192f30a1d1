// The pointwise kernels for GPUs, alone or both gradients in one dispatch. Together, their
// workgroups alternate so that both reach the same rows at about the same time: the second to
// read dy finds it in the cache, and a small layer fills more of the device.

const PRODUCT = false;
const WEIGHTS = false;
// Cooperative matrices do the multiplications; see matrices.wgsl.
const MATRICES = false;

struct Params {
    rows: i32,
    pixels: i32,
    groups: i32,
    weight_groups: i32,
    @align(16) product: Product,
    @align(16) slices: Slices,
    @align(16) grid: Grid,
    @align(16) load: Load,
    @align(16) store: Store,
}

@group(0) @binding(0) var<uniform> p: Params;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    run(thread);
}

fn run(thread: Thread) {
    let group = i32(group_index(thread));
    let lane = i32(thread.lane);
    if group >= p.groups {
        return;
    }
    if PRODUCT && WEIGHTS {
        let earlier = quotient(group * p.weight_groups + p.groups - 1, p.groups);
        if (group + 1) * p.weight_groups > earlier * p.groups {
            weight_gradient(earlier, lane);
        } else {
            product(group - earlier, lane);
        }
    }
    if !WEIGHTS {
        product(group, lane);
    }
    if !PRODUCT {
        weight_gradient(group, lane);
    }
}
