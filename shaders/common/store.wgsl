// The store options. The kernel's parameters `p` hold a `Store` as `store`.
//   y = (activation(affine(result)) + addend) * slope(norm(source))
// A thread also keeps partial statistics of what it stores, for merge.wgsl: the mean and squared
// deviations in the forward pass, the sums of g and g * (source - mean) in the backward pass.

// import common/grid.wgsl
// import common/load.wgsl

// The affine step adds a bias, or is a batch norm with its running statistics FOLDED in.
const BIAS = false;
const FOLDED = false;
const Y_ACTIVATION = 0;
// A residual.
const ADD = false;
// A batch norm follows, and needs the batch's statistics.
const STATISTICS = false;
// The result is a gradient, and goes back through the activation and the norm of `source`.
const THROUGH = false;
const THROUGH_NORM = false;
const THROUGH_ACTIVATION = 0;
// A scaled gradient stops at f16's largest number.
const SATURATE = false;

alias Y = STORED;
alias ADDEND = STORED;
alias SOURCE = STORED;

// In `weights`: the bias, or γ then β; the running mean, then the variance.
struct Offsets {
    affine: i32,
    running: i32,
}

struct Store {
    offsets: Offsets,
    // Vec4s in a pixel of y.
    @align(16) vec4s: i32,
    epsilon: f32,
    source_norm: i32,
    // Where the partial statistics start in `partials`.
    stats: i32,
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
struct PartialStats {
    pivot: V,
    sum: V,
    product: V,
    count: f32,
    // Unlike `count > 0`, a compiler knows this after the first store of a tile.
    begun: bool,
}

// Batch norm with its running statistics.
fn folded(offsets: Offsets, vec4s: i32, vec4_index: i32) -> Affine {
    let gamma = offsets.affine + vec4_index;
    let mean = offsets.running + vec4_index;
    let scale = weight(gamma) * inverseSqrt(weight(mean + vec4s) + p.store.epsilon);
    return Affine(scale, weight(gamma + vec4s) - weight(mean) * scale);
}

fn finish(vec4_index: i32) -> Finish {
    var result = Finish();
    if BIAS {
        result.affine.shift = weight(p.store.offsets.affine + vec4_index);
    }
    if FOLDED {
        result.affine = folded(p.store.offsets, p.store.vec4s, vec4_index);
    }
    if THROUGH_NORM {
        result.affine = norm_affine(p.store.source_norm, vec4_index);
        result.mean = norm_field(norm_at(p.store.source_norm, vec4_index, MEAN));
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
        return UNPACK(addend[index]);
    } else {
        return V();
    }
}

fn load_extras(index: i32) -> Extras {
    if THROUGH {
        return Extras(load_addend(index), UNPACK(source[index]));
    } else {
        return Extras(load_addend(index), V());
    }
}

fn store(index: i32, result: V, extras: Extras, by: Finish, stats: ptr<function, PartialStats>) {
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
        (*stats).sum += value;
        (*stats).product += value * (extras.source - by.mean);
    }
    if THROUGH && !THROUGH_NORM {
        value *= slope(THROUGH_ACTIVATION, extras.source);
    }
    if STATISTICS {
        (*stats).pivot = select(value, (*stats).pivot, (*stats).begun);
        (*stats).begun = true;
        let distance = value - (*stats).pivot;
        (*stats).sum += distance;
        (*stats).product += distance * distance;
        (*stats).count += 1.0;
    }
    if SATURATE {
        value = clamp(value, V(-65504.0), V(65504.0));
    }
    y[index] = Y(PACK(value));
}

// A slot in `partials` has every vec4's first sum, then every second, then the count.
// If MERGED, the whole workgroup calls this, and its first THREADS_Y x THREADS_X threads hold sums.
fn store_stats(slot: i32, local_index: i32, vec4_index: i32, own: PartialStats) {
    if STATISTICS || THROUGH_NORM {
        var stats = own;
        var writes = vec4_index < p.store.vec4s;
        if MERGED {
            stats = merge_thread_rows(local_index, own);
            writes &= local_index < THREADS_X;
        }
        if writes {
            let start = p.store.stats + slot * (2 * p.store.vec4s + QUAD);
            let left = centred(stats);
            partials[start + vec4_index] = left.sum;
            partials[start + p.store.vec4s + vec4_index] = left.product;
            if STATISTICS {
                if vec4_index == 0 {
                    partials[start + 2 * p.store.vec4s] = V(stats.count);
                }
            }
        }
    }
}

// With statistics, the two sums become the mean and the squared deviations from it.
fn centred(stats: PartialStats) -> PartialStats {
    if STATISTICS {
        let drift = stats.sum / max(stats.count, 1.0);
        return PartialStats(V(), stats.pivot + drift, stats.product - stats.sum * drift, stats.count, true);
    } else {
        return stats;
    }
}

// The first row of threads gets the workgroup's sums.
fn merge_thread_rows(local_index: i32, own: PartialStats) -> PartialStats {
    var whole = PartialStats();
    if MERGED && (STATISTICS || THROUGH_NORM) {
        const_assert WORKGROUP_MEMORY >= 3 * WORKGROUP;
        let left = centred(own);
        workgroupBarrier();
        workgroup_memory[local_index] = left.sum;
        workgroup_memory[WORKGROUP + local_index] = left.product;
        workgroup_memory[2 * WORKGROUP + local_index] = V(left.count);
        workgroupBarrier();
        if local_index < THREADS_X {
            var count = V();
            for (var thread_y = 0; thread_y < no_unroll(THREADS_Y); thread_y++) {
                let at = thread_y * THREADS_X + local_index;
                if STATISTICS {
                    let distance = workgroup_memory[at] - left.sum;
                    let weighted = workgroup_memory[2 * WORKGROUP + at] * distance;
                    whole.sum += weighted;
                    whole.product += workgroup_memory[WORKGROUP + at] + weighted * distance;
                    count += workgroup_memory[2 * WORKGROUP + at];
                } else {
                    whole.sum += workgroup_memory[at];
                    whole.product += workgroup_memory[WORKGROUP + at];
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
