// Adds up what a kernel left in `partials`. Its first workgroups take the TALLIES, and the rest
// the SLICES.
//
// Tallies are batch norm's global step. Forward, it writes the norm's scale and shift and updates
// the running statistics in `bank`. BACKWARD, it writes the norm's tilt and offset, and overwrites
// dγ and dβ in `bank`. A split tensor takes one dispatch a piece; until the last, tilt and offset
// carry the two sums.
//
// Slices are copies of a weight gradient. The first piece overwrites it in `bank`; later ones add.

const TALLIES = false;
const BACKWARD = false;
// The norm uses its running statistics, which then are constants.
const SETTLED = false;
const TALLY_TEAM = 1;
const SLICES = false;
const SLICE_TEAM = 1;
// The tallies' team is the whole workgroup, which sums by subgroups.
const SUBGROUPS = false;
// Loads that a thread has in flight.
const UNROLL = 1;

struct Params {
    first_piece: i32,
    last_piece: i32,
    tally_groups: i32,
    columns: i32,
    slots: i32,
    norm: i32,
    affine: i32,
    running: i32,
    // Values of a channel in the whole batch.
    count: f32,
    epsilon: f32,
    momentum: f32,
    slices: i32,
    slice_len: i32,
    origin: i32,
    destination: i32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> partials: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> norms: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> bank: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    run(thread);
}

fn run(thread: Thread) {
    let group = i32(group_index(thread));
    if group < p.tally_groups {
        if TALLIES {
            merge_tallies(group, i32(thread.lane));
        }
    } else {
        if SLICES {
            merge_slices(group - p.tally_groups, i32(thread.lane));
        }
    }
}

fn merge_slices(group: i32, lane: i32) {
    const TEAMS = WORKGROUP / SLICE_TEAM;
    let item = group * TEAMS + remainder(lane, TEAMS);
    let start = p.origin + min(item, p.slice_len - 1);
    var sum = vec4f();
    for (var first = quotient(lane, TEAMS); first < p.slices; first += UNROLL * SLICE_TEAM) {
        for (var u = 0; u < UNROLL; u++) {
            let slice = first + u * SLICE_TEAM;
            sum += select(vec4f(), partials[start + min(slice, p.slices - 1) * p.slice_len], slice < p.slices);
        }
    }
    sum = team_sum(lane, TEAMS, SLICE_TEAM, sum);
    if item < p.slice_len && lane < TEAMS {
        if p.first_piece == 0 {
            sum += bank[p.destination + item];
        }
        bank[p.destination + item] = sum;
    }
}

fn merge_tallies(group: i32, lane: i32) {
    const TEAMS = WORKGROUP / TALLY_TEAM;
    let item = group * TEAMS + remainder(lane, TEAMS);
    let column = min(item, p.columns - 1);
    let at = norm_at(p.norm, column, SCALE);
    var pivot = vec4f();
    if !BACKWARD {
        // Distances from one slot's mean stay small however large the mean is.
        pivot = select(norms[at + MEAN], partials[column], p.first_piece != 0);
    }
    var sum = vec4f();
    var product = vec4f();
    for (var first = quotient(lane, TEAMS); first < p.slots; first += UNROLL * TALLY_TEAM) {
        for (var u = 0; u < UNROLL; u++) {
            let slot = first + u * TALLY_TEAM;
            let start = min(slot, p.slots - 1) * (2 * p.columns + 1);
            var pair = mat2x4f(partials[start + column], partials[start + p.columns + column]);
            if !BACKWARD {
                let distance = pair[0] - pivot;
                let weighted = partials[start + 2 * p.columns].x * distance;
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
        sum = team_sum(lane, TEAMS, TALLY_TEAM, sum);
        product = team_sum(lane, TEAMS, TALLY_TEAM, product);
    }
    if item < p.columns && lane < TEAMS {
        if p.first_piece == 0 {
            sum += norms[at + OFFSET];
            product += norms[at + TILT];
        }
        if p.last_piece != 0 {
            conclude(at, column, pivot, sum, product);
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
fn conclude(at: i32, column: i32, pivot: vec4f, sum: vec4f, product: vec4f) {
    let gamma = p.affine + column;
    let beta = gamma + p.columns;
    if BACKWARD {
        let inverse = norms[at + INVERSE_DEVIATION];
        let scale = norms[at + SCALE];
        bank[gamma] = product * inverse;
        bank[beta] = sum;
        norms[at + TILT] = select(-scale * inverse * inverse * product / p.count, vec4f(), SETTLED);
        norms[at + OFFSET] = select(-scale * sum / p.count, vec4f(), SETTLED);
    } else {
        let running = p.running + column;
        let kept = mat4x4f(bank[gamma], bank[beta], bank[running], bank[running + p.columns]);
        let drift = sum / p.count;
        let mean = select(pivot + drift, kept[2], SETTLED);
        let variance = select(activate(RELU, product / p.count - drift * drift), kept[3], SETTLED);
        let inverse = inverseSqrt(variance + p.epsilon);
        let scale = kept[0] * inverse;
        norms[at + SCALE] = scale;
        norms[at + SHIFT] = kept[1] - mean * scale;
        norms[at + MEAN] = mean;
        norms[at + INVERSE_DEVIATION] = inverse;
        if !SETTLED {
            // PyTorch normalises by the biased variance but keeps the unbiased one.
            let unbiased = variance * (p.count / max(p.count - 1.0, 1.0));
            bank[running] = kept[2] + p.momentum * (mean - kept[2]);
            bank[running + p.columns] = kept[3] + p.momentum * (unbiased - kept[3]);
        }
    }
}
