// Adds up the partial gradients that many layers left in `partials`. With frozen batch norms no
// layer needs another's sums, so one dispatch does what ../merge.wgsl does after each layer.
// The first chunk overwrites the gradients; later chunks add to them.

// import common/norm.wgsl

struct Params {
    jobs: i32,
    first_chunk: i32,
}

// Adds `copies` runs of `len` vec4s, `stride` apart from `origin` on. `reduction` threads share each sum.
struct Job {
    first_group: i32,
    reduction: i32,
    origin: i32,
    stride: i32,
    copies: i32,
    len: i32,
    destination: i32,
    // For γ's gradient, the norm whose inverse deviation scales the sum. Otherwise -1.
    norm: i32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> jobs: array<Job>;
@group(0) @binding(2) var<storage> partials: array<vec4f>;
@group(0) @binding(3) var<storage> norms: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> gradients: array<vec4f>;

const_assert WORKGROUP_MEMORY >= WORKGROUP;

// The last job that starts at or before the workgroup.
fn job_of(group: i32) -> Job {
    var low = 0;
    for (var left = p.jobs; left > 1; left -= left / 2) {
        low = select(low, low + left / 2, jobs[low + left / 2].first_group <= group);
    }
    return jobs[low];
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let local_index = i32(local_id);
    let job = job_of(group_index(group_id));
    let items = quotient(WORKGROUP, job.reduction);
    let item = (group_index(group_id) - job.first_group) * items + remainder(local_index, items);
    let start = job.origin + min(item, job.len - 1);
    var sum = vec4f();
    for (var copy = quotient(local_index, items); copy < job.copies; copy += job.reduction) {
        sum += partials[start + copy * job.stride];
    }
    workgroup_memory[local_index] = sum;
    workgroupBarrier();
    if item < job.len && local_index < items {
        for (var other = local_index + items; other < WORKGROUP; other += items) {
            sum += workgroup_memory[other];
        }
        if job.norm >= 0 {
            sum *= norms[norm_at(job.norm, item, INVERSE_DEVIATION)];
        }
        if p.first_chunk == 0 {
            sum += gradients[job.destination + item];
        }
        gradients[job.destination + item] = sum;
    }
}
