// Adam with L2 weight decay, and the target network's moving average (Eq. 3).
// Weights from `trained` on are batch-norm statistics: the target follows them, Adam leaves them.
// Updates the weights, both moments and the target in place.

// import common/grid.wgsl

const TARGET = false;

struct Params {
    trained: i32,
    // 1 - β1 and 1 - β2
    first_rate: f32,
    second_rate: f32,
    epsilon: f32,
    // Undoes the scaling of the loss.
    unscale: f32,
    @align(16) grid: Grid,
}

struct Step {
    rate: f32,
    correction: f32,
    weight_decay: f32,
    target_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> now: Step;
@group(0) @binding(2) var<storage> gradients: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> first_moments: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> second_moments: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> target_weights: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let numbers = now;
    let i = place(group_id, local_id).row;
    if i >= p.grid.rows {
        return;
    }
    var weight = weights[i];
    if i < p.trained {
        let gradient = p.unscale * gradients[i] + numbers.weight_decay * weight;
        let first = first_moments[i] + p.first_rate * (gradient - first_moments[i]);
        let second = second_moments[i] + p.second_rate * (gradient * gradient - second_moments[i]);
        weight -= numbers.rate * first / (sqrt(second) * numbers.correction + p.epsilon);
        first_moments[i] = first;
        second_moments[i] = second;
        weights[i] = weight;
    }
    if TARGET {
        target_weights[i] += numbers.target_rate * (weight - target_weights[i]);
    }
}
