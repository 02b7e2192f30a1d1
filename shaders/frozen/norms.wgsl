// Fills the table of norms from the running statistics, for all frozen batch norms at once.
// A workgroup does one norm. Overwrites its scale, shift, mean and inverse deviation.

// import common/norm.wgsl

struct Params {
    jobs: i32,
    epsilon: f32,
}

// Places and lengths in vec4s.
struct Job {
    norm: i32,
    affine: i32,
    running: i32,
    vec4s: i32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> jobs: array<Job>;
@group(0) @binding(2) var<storage> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> norms: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    if group_index(group_id) >= p.jobs {
        return;
    }
    let job = jobs[group_index(group_id)];
    for (var i = i32(local_id); i < job.vec4s; i += WORKGROUP) {
        let mean = weights[job.running + i];
        let inverse = inverseSqrt(weights[job.running + job.vec4s + i] + p.epsilon);
        let scale = weights[job.affine + i] * inverse;
        let at = norm_at(job.norm, i, SCALE);
        norms[at + SCALE] = scale;
        norms[at + SHIFT] = weights[job.affine + job.vec4s + i] - mean * scale;
        norms[at + MEAN] = mean;
        norms[at + INVERSE_DEVIATION] = inverse;
    }
}
