// The store options.
//   y = (activation(affine(result)) + addend) * slope(norm(source))
// A thread also tallies what it stores, for merge.wgsl: the mean and squared deviations in the
// forward pass, the sums of g and g * (source - mean) in the backward pass.

const BIAS = false;
const FOLDED = false;
const Y_ACTIVATION = 0;
const ADD = false;
const STATISTICS = false;
const THROUGH = false;
const THROUGH_NORM = false;
const THROUGH_ACTIVATION = 0;
// A scaled gradient stops at f16's largest number.
const SATURATE = false;

alias Y = V;
alias ADDEND = V;
alias SOURCE = V;

// In `weights`: the bias, or γ then β; the running mean, then the variance.
struct Offsets {
    affine: i32,
    running: i32,
}

struct Store {
    offsets: Offsets,
    // Columns in a pixel of y.
    @align(16) columns: i32,
    epsilon: f32,
    source_norm: i32,
}

@group(0) @binding(7) var<storage, read_write> y: array<Y>;
@group(0) @binding(8) var<storage> addend: array<ADDEND>;
@group(0) @binding(9) var<storage> source: array<SOURCE>;
@group(0) @binding(10) var<storage, read_write> partials: array<V>;

struct Finish {
    affine: Affine,
    mean: V,
}

// Sums are of distances from the thread's first value, so a large mean cannot swamp the variance.
struct Tally {
    pivot: V,
    sum: V,
    product: V,
    count: f32,
}

// Batch norm with its running statistics.
fn folded(offsets: Offsets, columns: i32, column: i32) -> Affine {
    let gamma = offsets.affine + column;
    let mean = offsets.running + column;
    let scale = weights[gamma] * inverseSqrt(weights[mean + columns] + p.store.epsilon);
    return Affine(scale, weights[gamma + columns] - weights[mean] * scale);
}

fn finish(column: i32) -> Finish {
    var result = Finish();
    if BIAS {
        result.affine.shift = weights[p.store.offsets.affine + column];
    }
    if FOLDED {
        result.affine = folded(p.store.offsets, p.store.columns, column);
    }
    if THROUGH_NORM {
        result.affine = norm_affine(p.store.source_norm, column);
        result.mean = norms[norm_at(p.store.source_norm, column, MEAN)];
    }
    return result;
}

// What a store reads. A compiler may not move these loads above an earlier store, so kernels do.
struct Extras {
    addend: V,
    source: V,
}

fn load_addend(index: i32) -> V {
    if ADD {
        return V(addend[index]);
    } else {
        return V();
    }
}

fn load_extras(index: i32) -> Extras {
    if THROUGH {
        return Extras(load_addend(index), V(source[index]));
    } else {
        return Extras(load_addend(index), V());
    }
}

fn store(index: i32, result: V, extras: Extras, by: Finish, tally: ptr<function, Tally>) {
    var value = result;
    if BIAS {
        value += by.affine.shift;
    }
    if FOLDED {
        value = fma(value, by.affine.scale, by.affine.shift);
    }
    if Y_ACTIVATION != IDENTITY {
        value = activate(Y_ACTIVATION, value);
    }
    if ADD {
        value += extras.addend;
    }
    if THROUGH_NORM {
        value *= slope(THROUGH_ACTIVATION, fma(extras.source, by.affine.scale, by.affine.shift));
        (*tally).sum += value;
        (*tally).product += value * (extras.source - by.mean);
    }
    if THROUGH && !THROUGH_NORM {
        value *= slope(THROUGH_ACTIVATION, extras.source);
    }
    if STATISTICS {
        (*tally).pivot = select((*tally).pivot, value, (*tally).count == 0.0);
        let distance = value - (*tally).pivot;
        (*tally).sum += distance;
        (*tally).product += distance * distance;
        (*tally).count += 1.0;
    }
    if SATURATE {
        value = clamp(value, V(-65504.0), V(65504.0));
    }
    y[index] = Y(value);
}

// A slot in `partials` has every column's first sum, then every second, then the count.
// If MERGED, the whole workgroup calls this, and its first BANDS x LANES threads hold tallies.
fn store_tally(slot: i32, lane: i32, column: i32, own: Tally) {
    if STATISTICS || THROUGH_NORM {
        var tally = own;
        var writes = column < p.store.columns;
        if MERGED {
            tally = merge_bands(lane, own);
            writes &= lane < LANES;
        }
        if writes {
            let start = slot * (2 * p.store.columns + QUAD);
            let left = settled(tally);
            partials[start + column] = left.sum;
            partials[start + p.store.columns + column] = left.product;
            if STATISTICS {
                if column == 0 {
                    partials[start + 2 * p.store.columns] = V(tally.count);
                }
            }
        }
    }
}

// With statistics, the two sums become the mean and the squared deviations from it.
fn settled(tally: Tally) -> Tally {
    if STATISTICS {
        let drift = tally.sum / max(tally.count, 1.0);
        return Tally(V(), tally.pivot + drift, tally.product - tally.sum * drift, tally.count);
    } else {
        return tally;
    }
}

// The first band gets the whole tally.
fn merge_bands(lane: i32, own: Tally) -> Tally {
    var whole = Tally();
    if MERGED && (STATISTICS || THROUGH_NORM) {
        const_assert STASH >= 3 * WORKGROUP;
        let left = settled(own);
        workgroupBarrier();
        stash[lane] = left.sum;
        stash[WORKGROUP + lane] = left.product;
        stash[2 * WORKGROUP + lane] = V(left.count);
        workgroupBarrier();
        if lane < LANES {
            var count = V();
            for (var band = 0; band != BANDS; band++) {
                let at = band * LANES + lane;
                if STATISTICS {
                    let distance = stash[at] - left.sum;
                    let weighted = stash[2 * WORKGROUP + at] * distance;
                    whole.sum += weighted;
                    whole.product += stash[WORKGROUP + at] + weighted * distance;
                    count += stash[2 * WORKGROUP + at];
                } else {
                    whole.sum += stash[at];
                    whole.product += stash[WORKGROUP + at];
                }
            }
            whole.pivot = left.sum;
            if WIDTH == 1 {
                whole.count = count;
            } else {
                whole.count = count.x;
            }
        }
    }
    return whole;
}
