// The gradient of a pointwise layer's weights and bias through workgroup memory; see
// ../pointwise_weights.wgsl for the sums.
// A workgroup does X_SPAN x DY_SPAN columns over one slice of the rows, STEP rows at a time, and
// fetches the next rows while it multiplies. A thread keeps INPUTS x OUTPUTS blocks of 4 x 4, over
// every SHARESth row. Overwrites the slice's copy of dw: in `partials` if SLICED, else in `dw`.

const X_LANES = 1;
const DY_LANES = 1;
const INPUTS = 1;
const OUTPUTS = 1;
const SHARES = 1;
const STEP = 1;
const WITH_BIAS = false;
const SLICED = true;

const X_SPAN = X_LANES * INPUTS;
const DY_SPAN = DY_LANES * OUTPUTS;
const X_SWEEP = WORKGROUP / X_SPAN;
const DY_SWEEP = WORKGROUP / DY_SPAN;
const X_FETCHES = (STEP + X_SWEEP - 1) / X_SWEEP;
const DY_FETCHES = (STEP + DY_SWEEP - 1) / DY_SWEEP;
const DY_AT = STEP * X_SPAN;
const PAIRS = X_LANES * DY_LANES;

struct Slices {
    inputs: i32,
    outputs: i32,
    rows: i32,
    destination: i32,
}

@group(0) @binding(11) var<storage, read_write> dw: array<vec4f>;

var<private> step_views: array<RawView, X_FETCHES>;
var<private> step_gradients: array<RawGradient, DY_FETCHES>;

fn fetch_step(lane: i32, first: i32, end: i32, input: i32, output: i32) {
    let last = min(first + STEP, end) - 1;
    for (var f = 0; f < X_FETCHES; f++) {
        let row = min(first + f * X_SWEEP + quotient(lane, X_SPAN), last);
        step_views[f] = fetch_view(row, p.pixels, p.slices.inputs, input);
    }
    for (var f = 0; f < DY_FETCHES; f++) {
        let row = min(first + f * DY_SWEEP + quotient(lane, DY_SPAN), last);
        step_gradients[f] = fetch_gradient(row * p.slices.outputs + output);
    }
}

// Rows from `left` on lie outside the slice, and get a gradient of 0.
fn stage_step(lane: i32, left: i32, affine: Affine, norm: NormSlope) {
    for (var f = 0; f < X_FETCHES; f++) {
        let row = f * X_SWEEP + quotient(lane, X_SPAN);
        if (lane < X_SWEEP * X_SPAN) & (row < STEP) {
            if MATRICES {
                put_left(row, remainder(lane, X_SPAN), view(step_views[f], affine));
            } else {
                stash[f * X_SWEEP * X_SPAN + lane] = view(step_views[f], affine);
            }
        }
    }
    for (var f = 0; f < DY_FETCHES; f++) {
        let row = f * DY_SWEEP + quotient(lane, DY_SPAN);
        if (lane < DY_SWEEP * DY_SPAN) & (row < STEP) {
            let value = select(vec4f(), gradient(step_gradients[f], norm), row < left);
            if MATRICES {
                put_right(row, remainder(lane, DY_SPAN), value);
            } else {
                stash[DY_AT + f * DY_SWEEP * DY_SPAN + lane] = value;
            }
        }
    }
}

// `channel` is an input channel, or one past the last for the bias.
fn store_weight(slice: i32, channel: i32, output: i32, value: vec4f) {
    let at = p.slices.destination + (slice * (4 * p.slices.inputs + i32(WITH_BIAS)) + channel) * p.slices.outputs + output;
    if SLICED {
        partials[at] = value;
    } else {
        dw[at] = value;
    }
}

// Adds up all shares of every thread's block, whose fifth row is the bias's, and stores them.
fn store_blocks(lane: i32, slice: i32, first_input: i32, first_output: i32, block: array<vec4f, 5>) {
    const LINES = select(4, 5, WITH_BIAS);
    workgroupBarrier();
    for (var j = 0; j < 5; j++) {
        stash[j * WORKGROUP + lane] = block[j];
    }
    workgroupBarrier();
    for (var item = lane; item < LINES * PAIRS; item += WORKGROUP) {
        let j = quotient(item, PAIRS);
        let pair = item - j * PAIRS;
        var sum = vec4f();
        for (var share = 0; share != SHARES; share++) {
            sum += stash[j * WORKGROUP + share * PAIRS + pair];
        }
        let input = first_input + quotient(pair, DY_LANES);
        let output = first_output + remainder(pair, DY_LANES);
        if (output < p.slices.outputs) & (input < select(p.slices.inputs, 1, j == 4)) {
            store_weight(slice, select(4 * input + j, 4 * p.slices.inputs, j == 4), output, sum);
        }
    }
}

fn weight_gradient(group: i32, lane: i32) {
    if WEIGHTS && !MATRICES {
        const_assert STASH >= max(STEP * (X_SPAN + DY_SPAN), 5 * WORKGROUP);
    }
    let across = (p.slices.outputs + DY_SPAN - 1) / DY_SPAN;
    let tiles = (p.slices.inputs + X_SPAN - 1) / X_SPAN * across;
    let slice = quotient(group, tiles);
    let first_input = quotient(group - slice * tiles, across) * X_SPAN;
    let first_output = remainder(group, across) * DY_SPAN;
    let start = slice * p.slices.rows;
    let end = min(start + p.slices.rows, p.rows);
    // The columns that this thread fetches.
    let input = min(first_input + remainder(lane, X_SPAN), p.slices.inputs - 1);
    let output = min(first_output + remainder(lane, DY_SPAN), p.slices.outputs - 1);
    let affine = x_affine(input);
    let norm = dy_slope(output);
    let x_lane = quotient(remainder(lane, PAIRS), DY_LANES);
    let dy_lane = remainder(lane, DY_LANES);
    let share = remainder(quotient(lane, PAIRS), SHARES);

    var sums: array<vec4f, 4 * INPUTS * OUTPUTS>;
    var biases: array<vec4f, OUTPUTS>;
    if MATRICES {
        clear_fragments();
    }
    fetch_step(lane, start, end, input, output);
    for (var first = start; first < end; first += STEP) {
        workgroupBarrier();
        stage_step(lane, end - first, affine, norm);
        workgroupBarrier();
        if first + STEP < end {
            fetch_step(lane, first + STEP, end, input, output);
        }
        if MATRICES {
            multiply_fragments();
        } else {
            for (var turn = 0; turn != STEP / SHARES; turn++) {
                let row = turn * SHARES + share;
                var gradients: array<vec4f, OUTPUTS>;
                for (var o = 0; o < OUTPUTS; o++) {
                    gradients[o] = stash[DY_AT + row * DY_SPAN + o * DY_LANES + dy_lane];
                    if WITH_BIAS {
                        biases[o] += gradients[o];
                    }
                }
                for (var i = 0; i < INPUTS; i++) {
                    let channels = stash[row * X_SPAN + i * X_LANES + x_lane];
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
        stash_fragments();
        for (var item = lane; item < 4 * X_SPAN * DY_SPAN; item += WORKGROUP) {
            let channel = quotient(item, DY_SPAN);
            let own = item - channel * DY_SPAN;
            if (4 * first_input + channel < 4 * p.slices.inputs) & (first_output + own < p.slices.outputs) {
                store_weight(slice, 4 * first_input + channel, first_output + own, stash[channel * RESULT_PITCH + own]);
            }
        }
    } else {
        for (var i = 0; i < INPUTS; i++) {
            for (var o = 0; o < OUTPUTS; o++) {
                const SUM = 4 * (i * OUTPUTS + o);
                let block = array(sums[SUM], sums[SUM + 1], sums[SUM + 2], sums[SUM + 3], biases[o]);
                store_blocks(lane, slice, first_input + i * X_LANES, first_output + o * DY_LANES, block);
            }
        }
    }
}
