// The gradient of a pointwise layer's weights and bias through workgroup memory; see
// ../pointwise_weights.wgsl for the sums.
// A workgroup does X_SPAN x DY_SPAN vec4s over one split of the rows, STEP rows at a time, and
// fetches the next rows while it multiplies. A thread keeps INPUTS x OUTPUTS blocks of 4 x 4, over
// every SHARESth row. Overwrites the split's partial dw: in `partials` if SPLIT_K, else in `dw`.

// import common/load.wgsl
// import common/store.wgsl
// import tiled/options.wgsl

const X_THREADS = 1;
const DY_THREADS = 1;
const INPUTS = 1;
const OUTPUTS = 1;
const SHARES = 1;
const STEP = 1;
const WITH_BIAS = false;
const SPLIT_K = true;

const X_SPAN = X_THREADS * INPUTS;
const DY_SPAN = DY_THREADS * OUTPUTS;
const X_SWEEP = WORKGROUP / X_SPAN;
const DY_SWEEP = WORKGROUP / DY_SPAN;
const X_FETCHES = (STEP + X_SWEEP - 1) / X_SWEEP;
const DY_FETCHES = (STEP + DY_SWEEP - 1) / DY_SWEEP;
const DY_AT = STEP * X_SPAN;
const PAIRS = X_THREADS * DY_THREADS;

struct SplitK {
    inputs: i32,
    outputs: i32,
    rows: i32,
    destination: i32,
}

@group(0) @binding(11) var<storage, read_write> dw: array<vec4f>;

var<private> step_views: array<RawView, X_FETCHES>;
var<private> step_gradients: array<RawGradient, DY_FETCHES>;

fn fetch_step(local_index: i32, first: i32, end: i32, input: i32, output: i32) {
    let last = min(first + STEP, end) - 1;
    for (var f = 0; f < X_FETCHES; f++) {
        let row = min(first + f * X_SWEEP + quotient(local_index, X_SPAN), last);
        step_views[f] = fetch_view(row, p.pixels, p.k_splits.inputs, input);
    }
    for (var f = 0; f < DY_FETCHES; f++) {
        let row = min(first + f * DY_SWEEP + quotient(local_index, DY_SPAN), last);
        step_gradients[f] = fetch_gradient(row * p.k_splits.outputs + output);
    }
}

// Rows from `left` on lie outside the split, and get a gradient of 0.
fn stage_step(local_index: i32, left: i32, affine: Affine, norm: NormSlope) {
    for (var f = 0; f < X_FETCHES; f++) {
        let row = f * X_SWEEP + quotient(local_index, X_SPAN);
        if (local_index < X_SWEEP * X_SPAN) & (row < STEP) {
            if MATRICES {
                put_left(row, remainder(local_index, X_SPAN), view(step_views[f], affine));
            } else {
                workgroup_memory[f * X_SWEEP * X_SPAN + local_index] = view(step_views[f], affine);
            }
        }
    }
    for (var f = 0; f < DY_FETCHES; f++) {
        let row = f * DY_SWEEP + quotient(local_index, DY_SPAN);
        if (local_index < DY_SWEEP * DY_SPAN) & (row < STEP) {
            let value = select(vec4f(), gradient(step_gradients[f], norm), row < left);
            if MATRICES {
                put_right(row, remainder(local_index, DY_SPAN), value);
            } else {
                workgroup_memory[DY_AT + f * DY_SWEEP * DY_SPAN + local_index] = value;
            }
        }
    }
}

// `channel` is an input channel, or one past the last for the bias.
fn store_weight(k_split: i32, channel: i32, output: i32, value: vec4f) {
    let at = p.k_splits.destination + (k_split * (4 * p.k_splits.inputs + i32(WITH_BIAS)) + channel) * p.k_splits.outputs + output;
    if SPLIT_K {
        partials[at] = value;
    } else {
        dw[at] = value;
    }
}

// Adds up all shares of every thread's block, whose fifth row is the bias's, and stores them.
fn store_blocks(local_index: i32, k_split: i32, first_input: i32, first_output: i32, block: array<vec4f, 5>) {
    const LINES = select(4, 5, WITH_BIAS);
    workgroupBarrier();
    for (var j = 0; j < 5; j++) {
        workgroup_memory[j * WORKGROUP + local_index] = block[j];
    }
    workgroupBarrier();
    for (var item = local_index; item < LINES * PAIRS; item += WORKGROUP) {
        let j = quotient(item, PAIRS);
        let pair = item - j * PAIRS;
        var sum = vec4f();
        for (var share = 0; share < no_unroll(SHARES); share++) {
            sum += workgroup_memory[j * WORKGROUP + share * PAIRS + pair];
        }
        let input = first_input + quotient(pair, DY_THREADS);
        let output = first_output + remainder(pair, DY_THREADS);
        if (output < p.k_splits.outputs) & (input < select(p.k_splits.inputs, 1, j == 4)) {
            store_weight(k_split, select(4 * input + j, 4 * p.k_splits.inputs, j == 4), output, sum);
        }
    }
}

fn weight_gradient(group: i32, local_index: i32) {
    if WEIGHTS && !MATRICES {
        const_assert WORKGROUP_MEMORY >= max(STEP * (X_SPAN + DY_SPAN), 5 * WORKGROUP);
    }
    let across = (p.k_splits.outputs + DY_SPAN - 1) / DY_SPAN;
    let tiles = (p.k_splits.inputs + X_SPAN - 1) / X_SPAN * across;
    let k_split = quotient(group, tiles);
    let first_input = quotient(group - k_split * tiles, across) * X_SPAN;
    let first_output = remainder(group, across) * DY_SPAN;
    let start = k_split * p.k_splits.rows;
    let end = min(start + p.k_splits.rows, p.rows);
    // The vec4s that this thread fetches.
    let input = min(first_input + remainder(local_index, X_SPAN), p.k_splits.inputs - 1);
    let output = min(first_output + remainder(local_index, DY_SPAN), p.k_splits.outputs - 1);
    let affine = x_affine(input);
    let norm = dy_slope(output);
    let x_thread = quotient(remainder(local_index, PAIRS), DY_THREADS);
    let dy_thread = remainder(local_index, DY_THREADS);
    let share = remainder(quotient(local_index, PAIRS), SHARES);

    var sums: array<vec4f, 4 * INPUTS * OUTPUTS>;
    var biases: array<vec4f, OUTPUTS>;
    if MATRICES {
        clear_fragments();
    }
    fetch_step(local_index, start, end, input, output);
    for (var first = start; first < end; first += STEP) {
        workgroupBarrier();
        stage_step(local_index, end - first, affine, norm);
        workgroupBarrier();
        if first + STEP < end {
            fetch_step(local_index, first + STEP, end, input, output);
        }
        if MATRICES {
            multiply_fragments();
        } else {
            for (var turn = 0; turn < no_unroll(STEP / SHARES); turn++) {
                let row = turn * SHARES + share;
                var gradients: array<vec4f, OUTPUTS>;
                for (var o = 0; o < OUTPUTS; o++) {
                    gradients[o] = workgroup_memory[DY_AT + row * DY_SPAN + o * DY_THREADS + dy_thread];
                    if WITH_BIAS {
                        biases[o] += gradients[o];
                    }
                }
                for (var i = 0; i < INPUTS; i++) {
                    let channels = workgroup_memory[row * X_SPAN + i * X_THREADS + x_thread];
                    for (var o = 0; o < OUTPUTS; o++) {
                        for (var j = 0; j < 4; j++) {
                            const SUM = 4 * (i * OUTPUTS + o) + j;
                            sums[SUM] = fma(vec4f(channels[j]), gradients[o], sums[SUM]);
                        }
                    }
                }
            }
        }
    }
    if MATRICES {
        store_fragments();
        for (var item = local_index; item < 4 * X_SPAN * DY_SPAN; item += WORKGROUP) {
            let channel = quotient(item, DY_SPAN);
            let own = item - channel * DY_SPAN;
            if (4 * first_input + channel < 4 * p.k_splits.inputs) & (first_output + own < p.k_splits.outputs) {
                store_weight(k_split, 4 * first_input + channel, first_output + own, workgroup_memory[channel * RESULT_PITCH + own]);
            }
        }
    } else {
        for (var i = 0; i < INPUTS; i++) {
            for (var o = 0; o < OUTPUTS; o++) {
                const SUM = 4 * (i * OUTPUTS + o);
                let block = array(sums[SUM], sums[SUM + 1], sums[SUM + 2], sums[SUM + 3], biases[o]);
                store_blocks(local_index, k_split, first_input + i * X_THREADS, first_output + o * DY_THREADS, block);
            }
        }
    }
}
