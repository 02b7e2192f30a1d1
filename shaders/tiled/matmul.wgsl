// Pointwise convolution and linear layer through workgroup memory, or with BACKWARD the gradient
// of their input; see ../pointwise.wgsl for the sums.
// A workgroup makes `passes` tiles of TILE_ROWS x TILE_VEC4S, in stages of DEPTH input vec4s.
// Each input is normalised and activated once, on its way into workgroup memory, and the next stage is
// fetched while this one is multiplied. A thread keeps ROWS x VEC4S vec4s, over every SPLITSth
// input vec4. Overwrites y.

// import common/load.wgsl
// import common/store.wgsl
// import common/matmul.wgsl
// import tiled/options.wgsl

const BACKWARD = false;
const ROWS = 1;
const VEC4S = 1;
const SPLITS = 1;
const DEPTH = 1;
const TILE_ROWS = 1;
// The weights stay in workgroup memory from one tile to the next.
const ONE_STAGE = false;

const TILE_VEC4S = THREADS_X * VEC4S;
const SWEEP = WORKGROUP / DEPTH;
const ROW_FETCHES = (TILE_ROWS + SWEEP - 1) / SWEEP;
const STAGE_WEIGHTS = 4 * DEPTH * TILE_VEC4S;
const WEIGHT_FETCHES = (STAGE_WEIGHTS + WORKGROUP - 1) / WORKGROUP;
// The weights come first, a plane for each input vec4. Odd pitches spread over the banks.
const PLANE = 4 * TILE_VEC4S + 1;
const ROWS_AT = DEPTH * PLANE;
const ROW_PITCH = DEPTH / 2 * 2 + 1;

struct Matmul {
    depth: i32,
    passes: i32,
    weights: i32,
}

var<private> tile_views: array<RawView, ROW_FETCHES>;
var<private> tile_gradients: array<RawGradient, ROW_FETCHES>;
var<private> tile_affine: Affine;
var<private> tile_slope: NormSlope;
var<private> tile_weights: array<vec4f, WEIGHT_FETCHES>;

// A staged weight as (input vec4, channel within a vec4, output vec4), in the order in which
// the weights lie in memory. Backward, the channel is the output's.
fn stage_weight_at(item: i32) -> vec3i {
    if BACKWARD {
        let line = quotient(item, DEPTH);
        return vec3i(item - line * DEPTH, remainder(line, 4), quotient(line, 4));
    } else {
        let line = quotient(item, TILE_VEC4S);
        return vec3i(quotient(line, 4), remainder(line, 4), item - line * TILE_VEC4S);
    }
}

fn fetch_rows(local_index: i32, first: i32, first_input: i32) {
    let k = min(first_input + remainder(local_index, DEPTH), p.matmul.depth - 1);
    for (var f = 0; f < ROW_FETCHES; f++) {
        let row = min(first + min(f * SWEEP + quotient(local_index, DEPTH), TILE_ROWS - 1), p.rows - 1);
        if BACKWARD {
            tile_gradients[f] = fetch_gradient(row * p.matmul.depth + k);
        } else {
            tile_views[f] = fetch_view(row, p.pixels, p.matmul.depth, k);
        }
    }
    if BACKWARD {
        tile_slope = dy_slope(k);
    } else {
        tile_affine = x_affine(k);
    }
}

fn stage_rows(local_index: i32, first_input: i32) {
    let k = remainder(local_index, DEPTH);
    for (var f = 0; f < ROW_FETCHES; f++) {
        let row = f * SWEEP + quotient(local_index, DEPTH);
        var value: vec4f;
        if BACKWARD {
            value = gradient(tile_gradients[f], tile_slope);
        } else {
            value = view(tile_views[f], tile_affine);
        }
        value = select(value, vec4f(), (p.matmul.depth % DEPTH != 0) & (first_input + k >= p.matmul.depth));
        if (local_index < SWEEP * DEPTH) & (row < TILE_ROWS) {
            if MATRICES {
                put_left(row, k, value);
            } else {
                workgroup_memory[ROWS_AT + row * ROW_PITCH + k] = value;
            }
        }
    }
}

fn fetch_weights(local_index: i32, first_input: i32, first_vec4: i32) {
    for (var f = 0; f < WEIGHT_FETCHES; f++) {
        let at = stage_weight_at(min(f * WORKGROUP + local_index, STAGE_WEIGHTS - 1));
        let k = min(first_input + at.x, p.matmul.depth - 1);
        let vec4_index = min(first_vec4 + at.z, p.store.vec4s - 1);
        if BACKWARD {
            tile_weights[f] = weight(p.matmul.weights + (4 * vec4_index + at.y) * p.matmul.depth + k);
        } else {
            tile_weights[f] = weight(p.matmul.weights + (4 * k + at.y) * p.store.vec4s + vec4_index);
        }
    }
}

fn stage_weights(local_index: i32) {
    for (var f = 0; f < WEIGHT_FETCHES; f++) {
        if f * WORKGROUP + local_index < STAGE_WEIGHTS {
            let at = stage_weight_at(f * WORKGROUP + local_index);
            if MATRICES {
                let line = 4 * select(at.x, at.z, BACKWARD) + at.y;
                put_right(line, select(at.z, at.x, BACKWARD), tile_weights[f]);
            } else {
                workgroup_memory[at.x * PLANE + at.y * TILE_VEC4S + at.z] = tile_weights[f];
            }
        }
    }
}

fn multiply_tile(own: i32, thread_y: i32, split: i32, sums: ptr<function, array<vec4f, ROWS * VEC4S>>) {
    for (var k = split; k < DEPTH; k += SPLITS) {
        var inputs: array<vec4f, ROWS>;
        for (var r = 0; r < ROWS; r++) {
            inputs[r] = workgroup_memory[ROWS_AT + (r * THREADS_Y + thread_y) * ROW_PITCH + k];
        }
        for (var c = 0; c < VEC4S; c++) {
            let at = k * PLANE + c * THREADS_X + own;
            var block = mat4x4f(workgroup_memory[at], workgroup_memory[at + TILE_VEC4S], workgroup_memory[at + 2 * TILE_VEC4S], workgroup_memory[at + 3 * TILE_VEC4S]);
            if BACKWARD {
                block = transpose(block);
            }
            for (var r = 0; r < ROWS; r++) {
                (*sums)[r * VEC4S + c] = add_matmul((*sums)[r * VEC4S + c], block, inputs[r]);
            }
        }
    }
}

// The first split gets the whole sums.
fn add_splits(local_index: i32, sums: ptr<function, array<vec4f, ROWS * VEC4S>>) {
    workgroupBarrier();
    for (var s = 0; s < ROWS * VEC4S; s++) {
        workgroup_memory[ROWS_AT + s * WORKGROUP + local_index] = (*sums)[s];
    }
    workgroupBarrier();
    if local_index < THREADS_X * THREADS_Y {
        for (var split = 1; split < SPLITS; split++) {
            for (var s = 0; s < ROWS * VEC4S; s++) {
                (*sums)[s] += workgroup_memory[ROWS_AT + s * WORKGROUP + split * THREADS_X * THREADS_Y + local_index];
            }
        }
    }
}

fn matmul(group: i32, local_index: i32) {
    if MATMUL && !MATRICES {
        const_assert WORKGROUP_MEMORY >= ROWS_AT + max(TILE_ROWS * ROW_PITCH, select(0, ROWS * VEC4S * WORKGROUP, SPLITS > 1));
    }
    let width = p.store.vec4s;
    let blocks = (width + TILE_VEC4S - 1) / TILE_VEC4S;
    let slot = quotient(group, blocks);
    let first_vec4 = (group - slot * blocks) * TILE_VEC4S;
    let start = slot * p.matmul.passes * TILE_ROWS;
    let end = min(start + p.matmul.passes * TILE_ROWS, p.rows);
    let own = remainder(local_index, THREADS_X);
    let thread_y = remainder(quotient(local_index, THREADS_X), THREADS_Y);
    let split = select(0, quotient(local_index, THREADS_X * THREADS_Y), SPLITS > 1);

    fetch_rows(local_index, start, 0);
    fetch_weights(local_index, 0, first_vec4);
    if ONE_STAGE {
        stage_weights(local_index);
    }
    var all_stats: array<PartialStats, VEC4S>;
    for (var first = start; first < end; first += TILE_ROWS) {
        var sums = array<vec4f, ROWS * VEC4S>();
        if MATRICES {
            clear_fragments();
        }
        for (var first_input = 0; first_input < p.matmul.depth; first_input += DEPTH) {
            workgroupBarrier();
            stage_rows(local_index, first_input);
            if !ONE_STAGE {
                stage_weights(local_index);
            }
            workgroupBarrier();
            let last = first_input + DEPTH >= p.matmul.depth;
            let next = select(first, first + TILE_ROWS, last);
            if next < end {
                fetch_rows(local_index, next, select(first_input + DEPTH, 0, last));
                if !ONE_STAGE {
                    fetch_weights(local_index, select(first_input + DEPTH, 0, last), first_vec4);
                }
            }
            if MATRICES {
                multiply_fragments();
            } else {
                multiply_tile(own, thread_y, split, &sums);
            }
        }
        if SPLITS > 1 {
            add_splits(local_index, &sums);
        }
        if MATRICES {
            store_fragments();
            for (var r = 0; r < ROWS; r++) {
                sums[r] = workgroup_memory[min(r * THREADS_Y + thread_y, TILE_ROWS - 1) * RESULT_PITCH + own];
            }
        }
        for (var c = 0; c < VEC4S; c++) {
            let vec4_index = first_vec4 + c * THREADS_X + own;
            if (local_index < THREADS_X * THREADS_Y) & (vec4_index < width) {
                let by = finish(vec4_index);
                var extras: array<Extras, ROWS>;
                for (var r = 0; r < ROWS; r++) {
                    extras[r] = load_extras(min(first + r * THREADS_Y + thread_y, end - 1) * width + vec4_index);
                }
                var stats = all_stats[c];
                for (var r = 0; r < ROWS; r++) {
                    let row = first + r * THREADS_Y + thread_y;
                    if row < min(first + TILE_ROWS, end) {
                        store(row * width + vec4_index, sums[r * VEC4S + c], extras[r], by, &stats);
                    }
                }
                all_stats[c] = stats;
            }
        }
    }
    for (var c = 0; c < VEC4S; c++) {
        store_stats(slot, local_index, first_vec4 + c * THREADS_X + own, all_stats[c]);
    }
}
