// The store options.
//   y = (activation(affine(result)) + addend) * slope(norm(source))
// A thread also tallies what it stores, for batch_norm.wgsl to merge: the mean and squared
// deviations in the forward pass, the sums of g and g * (source - mean) in the backward pass.

const BIAS = false;
const FOLDED = false;
const Y_ACTIVATION = 0;
const ADD = false;
const STATISTICS = false;
const THROUGH = false;
const THROUGH_NORM = false;
const THROUGH_ACTIVATION = 0;

struct Store {
    // Vec4s in a pixel of y.
    columns: i32,
    // In `weights`: the bias, or γ then β; the running mean, then the variance.
    affine: i32,
    running: i32,
    epsilon: f32,
    source_norm: i32,
}

@group(0) @binding(7) var<storage, read_write> y: array<vec4f>;
@group(0) @binding(8) var<storage> addend: array<vec4f>;
@group(0) @binding(9) var<storage> source: array<vec4f>;
@group(0) @binding(10) var<storage, read_write> partials: array<vec4f>;

struct Finish {
    scale: vec4f,
    shift: vec4f,
    mean: vec4f,
}

// Sums are of distances from the thread's first value, so a large mean cannot swamp the variance.
struct Tally {
    pivot: vec4f,
    sum: vec4f,
    product: vec4f,
    count: f32,
}

fn finish(column: i32) -> Finish {
    var result = Finish();
    if BIAS {
        result.shift = weights[p.store.affine + column];
    }
    if FOLDED {
        let affine = p.store.affine + column;
        let running = p.store.running + column;
        let variance = weights[running + p.store.columns];
        result.scale = weights[affine] * inverseSqrt(variance + p.store.epsilon);
        result.shift = weights[affine + p.store.columns] - weights[running] * result.scale;
    }
    if THROUGH_NORM {
        let at = p.store.source_norm + column;
        result = Finish(norms[at].scale, norms[at].shift, norms[at].mean);
    }
    return result;
}

// For a kernel that has loaded the source's value, `raw`, already.
fn store_through(index: i32, result: vec4f, raw: vec4f, by: Finish, tally: ptr<function, Tally>) {
    var value = result;
    if BIAS {
        value += by.shift;
    }
    if FOLDED {
        value = value * by.scale + by.shift;
    }
    if Y_ACTIVATION != IDENTITY {
        value = activate(Y_ACTIVATION, value);
    }
    if ADD {
        value += addend[index];
    }
    if THROUGH_NORM {
        value *= slope(THROUGH_ACTIVATION, raw * by.scale + by.shift);
        (*tally).sum += value;
        (*tally).product += value * (raw - by.mean);
    }
    if THROUGH && !THROUGH_NORM {
        value *= slope(THROUGH_ACTIVATION, raw);
    }
    if STATISTICS {
        (*tally).pivot = select((*tally).pivot, value, (*tally).count == 0.0);
        let distance = value - (*tally).pivot;
        (*tally).sum += distance;
        (*tally).product += distance * distance;
        (*tally).count += 1.0;
    }
    y[index] = value;
}

fn store(index: i32, result: vec4f, by: Finish, tally: ptr<function, Tally>) {
    if THROUGH {
        store_through(index, result, source[index], by, tally);
    } else {
        store_through(index, result, vec4f(), by, tally);
    }
}

// Each row of the grid has a slot in `partials`: a pair for every column, then the count.
fn store_tally(slot: i32, column: i32, tally: Tally) {
    let start = slot * (2 * p.store.columns + 1);
    if STATISTICS {
        let drift = tally.sum / tally.count;
        partials[start + 2 * column] = tally.pivot + drift;
        partials[start + 2 * column + 1] = tally.product - tally.sum * drift;
        if column == 0 {
            partials[start + 2 * p.store.columns] = vec4f(tally.count);
        }
    }
    if THROUGH_NORM {
        partials[start + 2 * column] = tally.sum;
        partials[start + 2 * column + 1] = tally.product;
    }
}
