// Batch norm's global step: merges the tallies that the producing kernel left in `partials`.
// Forward, it writes the norm's scale and shift and updates the running statistics in `bank`.
// BACKWARD, it writes the norm's tilt and offset, and overwrites dγ and dβ in `bank`.
// A split tensor takes one dispatch a piece; until the last, tilt and offset carry the two sums.

const BACKWARD = false;

struct Params {
    columns: i32,
    slots: i32,
    norm: i32,
    affine: i32,
    running: i32,
    first_piece: i32,
    last_piece: i32,
    // Values of a channel in the whole batch.
    count: f32,
    epsilon: f32,
    momentum: f32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> partials: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> norms: array<Norm>;
@group(0) @binding(3) var<storage, read_write> bank: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let column = team_item(thread);
    let at = p.norm + column;
    var pivot = vec4f();
    var sum = vec4f();
    var product = vec4f();
    if column < p.columns {
        if !BACKWARD {
            // Distances from one thread's mean stay small however large the mean is.
            pivot = select(norms[at].mean, partials[2 * column], p.first_piece != 0);
        }
        for (var slot = team_member(thread); slot < p.slots; slot += TEAM) {
            let start = slot * (2 * p.columns + 1);
            if BACKWARD {
                sum += partials[start + 2 * column];
                product += partials[start + 2 * column + 1];
            } else {
                let count = partials[start + 2 * p.columns].x;
                let distance = partials[start + 2 * column] - pivot;
                sum += count * distance;
                product += partials[start + 2 * column + 1] + count * distance * distance;
            }
        }
    }
    sum = team_sum(thread, sum);
    product = team_sum(thread, product);
    if column >= p.columns || team_member(thread) != 0 {
        return;
    }
    if p.first_piece == 0 {
        sum += norms[at].offset;
        product += norms[at].tilt;
    }
    if p.last_piece == 0 {
        norms[at].offset = sum;
        norms[at].tilt = product;
        if !BACKWARD {
            norms[at].mean = pivot;
        }
        return;
    }
    let gamma = p.affine + column;
    let beta = gamma + p.columns;
    if BACKWARD {
        let inverse = norms[at].inverse_deviation;
        bank[gamma] = product * inverse;
        bank[beta] = sum;
        norms[at].tilt = -norms[at].scale * inverse * inverse * product / p.count;
        norms[at].offset = -norms[at].scale * sum / p.count;
    } else {
        let drift = sum / p.count;
        let mean = pivot + drift;
        let variance = activate(RELU, product / p.count - drift * drift);
        let inverse = inverseSqrt(variance + p.epsilon);
        let scale = bank[gamma] * inverse;
        norms[at] = Norm(scale, bank[beta] - mean * scale, mean, inverse, vec4f(), vec4f());
        // PyTorch normalises by the biased variance but keeps the unbiased one.
        let unbiased = variance * (p.count / max(p.count - 1.0, 1.0));
        let running = p.running + column;
        bank[running] += p.momentum * (mean - bank[running]);
        bank[running + p.columns] += p.momentum * (unbiased - bank[running + p.columns]);
    }
}
