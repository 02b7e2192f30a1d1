// Adds up what a kernel left in `partials`. Its first workgroups take the partial statistics
// (STATS), and the rest the split-K partials (SPLIT_K).
//
// STATS is batch norm's global step. Forward, it writes the norm's scale and shift and updates the
// running statistics in `param_buffer`. BACKWARD, it writes the norm's tilt and offset, and
// overwrites dγ and dβ there. A split batch takes one dispatch a chunk; until the last, tilt and
// offset carry the two sums.
//
// A split-K partial is a weight gradient over some of the rows. The first chunk overwrites their
// sum in `param_buffer`; later chunks add to it.

// import common/activation.wgsl
// import common/norm.wgsl
// import common/reduce.wgsl

const STATS = false;
const BACKWARD = false;
const STATS_REDUCTION = 1;
const SPLIT_K = false;
const SPLIT_K_REDUCTION = 1;
// The statistics' reduction group is the whole workgroup, which sums by subgroups.
const SUBGROUPS = false;
// Loads that a thread has in flight.
const UNROLL = 1;

struct Params {
    first_chunk: i32,
    last_chunk: i32,
    stats_groups: i32,
    vec4s: i32,
    slots: i32,
    norm: i32,
    affine: i32,
    running: i32,
    // Values of a channel in the whole batch.
    count: f32,
    epsilon: f32,
    momentum: f32,
    k_splits: i32,
    partial_len: i32,
    origin: i32,
    destination: i32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> partials: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> norms: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> param_buffer: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    run(group_id, local_id);
}

fn run(group_id: vec3u, local_id: u32) {
    let group = group_index(group_id);
    if group < p.stats_groups {
        if STATS {
            merge_stats(group, i32(local_id));
        }
    } else {
        if SPLIT_K {
            merge_split_k(group - p.stats_groups, i32(local_id));
        }
    }
}

fn merge_split_k(group: i32, local_index: i32) {
    const REDUCTIONS = WORKGROUP / SPLIT_K_REDUCTION;
    let item = group * REDUCTIONS + remainder(local_index, REDUCTIONS);
    let start = p.origin + min(item, p.partial_len - 1);
    var sum = vec4f();
    for (var first = quotient(local_index, REDUCTIONS); first < p.k_splits; first += UNROLL * SPLIT_K_REDUCTION) {
        for (var u = 0; u < UNROLL; u++) {
            let k_split = first + u * SPLIT_K_REDUCTION;
            sum += select(vec4f(), partials[start + min(k_split, p.k_splits - 1) * p.partial_len], k_split < p.k_splits);
        }
    }
    sum = reduce(local_index, REDUCTIONS, SPLIT_K_REDUCTION, sum);
    if item < p.partial_len && local_index < REDUCTIONS {
        if p.first_chunk == 0 {
            sum += param_buffer[p.destination + item];
        }
        param_buffer[p.destination + item] = sum;
    }
}

fn merge_stats(group: i32, local_index: i32) {
    const REDUCTIONS = WORKGROUP / STATS_REDUCTION;
    let item = group * REDUCTIONS + remainder(local_index, REDUCTIONS);
    let vec4_index = min(item, p.vec4s - 1);
    let at = norm_at(p.norm, vec4_index, SCALE);
    var pivot = vec4f();
    if !BACKWARD {
        // Distances from one slot's mean stay small however large the mean is.
        pivot = select(norms[at + MEAN], partials[vec4_index], p.first_chunk != 0);
    }
    var sum = vec4f();
    var product = vec4f();
    for (var first = quotient(local_index, REDUCTIONS); first < p.slots; first += UNROLL * STATS_REDUCTION) {
        for (var u = 0; u < UNROLL; u++) {
            let slot = first + u * STATS_REDUCTION;
            let start = min(slot, p.slots - 1) * (2 * p.vec4s + 1);
            var pair = mat2x4f(partials[start + vec4_index], partials[start + p.vec4s + vec4_index]);
            if !BACKWARD {
                let distance = pair[0] - pivot;
                let weighted = partials[start + 2 * p.vec4s].x * distance;
                pair = mat2x4f(weighted, pair[1] + weighted * distance);
            }
            sum += select(vec4f(), pair[0], slot < p.slots);
            product += select(vec4f(), pair[1], slot < p.slots);
        }
    }
    if SUBGROUPS {
        sum = workgroup_sum(sum);
        product = workgroup_sum(product);
    } else {
        sum = reduce(local_index, REDUCTIONS, STATS_REDUCTION, sum);
        product = reduce(local_index, REDUCTIONS, STATS_REDUCTION, product);
    }
    if item < p.vec4s && local_index < REDUCTIONS {
        if p.first_chunk == 0 {
            sum += norms[at + OFFSET];
            product += norms[at + TILT];
        }
        if p.last_chunk != 0 {
            conclude(at, vec4_index, pivot, sum, product);
        } else {
            norms[at + OFFSET] = sum;
            norms[at + TILT] = product;
            if !BACKWARD {
                norms[at + MEAN] = pivot;
            }
        }
    }
}

// Every load comes before the first store, so that the thread waits for memory once.
fn conclude(at: i32, vec4_index: i32, pivot: vec4f, sum: vec4f, product: vec4f) {
    let gamma = p.affine + vec4_index;
    let beta = gamma + p.vec4s;
    if BACKWARD {
        let inverse = norms[at + INVERSE_DEVIATION];
        let scale = norms[at + SCALE];
        param_buffer[gamma] = product * inverse;
        param_buffer[beta] = sum;
        norms[at + TILT] = -scale * inverse * inverse * product / p.count;
        norms[at + OFFSET] = -scale * sum / p.count;
    } else {
        let running = p.running + vec4_index;
        let kept = mat4x4f(param_buffer[gamma], param_buffer[beta], param_buffer[running], param_buffer[running + p.vec4s]);
        let drift = sum / p.count;
        let mean = pivot + drift;
        let variance = activate(RELU, product / p.count - drift * drift);
        let inverse = inverseSqrt(variance + p.epsilon);
        let scale = kept[0] * inverse;
        norms[at + SCALE] = scale;
        norms[at + SHIFT] = kept[1] - mean * scale;
        norms[at + MEAN] = mean;
        norms[at + INVERSE_DEVIATION] = inverse;
        // PyTorch normalises by the biased variance but keeps the unbiased one.
        let unbiased = variance * (p.count / max(p.count - 1.0, 1.0));
        param_buffer[running] = kept[2] + p.momentum * (mean - kept[2]);
        param_buffer[running + p.vec4s] = kept[3] + p.momentum * (unbiased - kept[3]);
    }
}
