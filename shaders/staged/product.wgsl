// Pointwise convolution and linear layer through workgroup memory, or with BACKWARD the gradient
// of their input; see ../pointwise.wgsl for the sums.
// A workgroup makes `passes` tiles of TILE_ROWS x TILE_COLUMNS, in stages of DEPTH input columns.
// Each input is normalised and activated once, on its way into the stash, and the next stage is
// fetched while this one is multiplied. A thread keeps ROWS x COLUMNS vec4s, over every SPLITSth
// input column. Overwrites y.

const BACKWARD = false;
const ROWS = 1;
const COLUMNS = 1;
const SPLITS = 1;
const DEPTH = 1;
const TILE_ROWS = 1;
// The weights stay in the stash from one tile to the next.
const ONE_STAGE = false;

const TILE_COLUMNS = LANES * COLUMNS;
const SWEEP = WORKGROUP / DEPTH;
const ROW_FETCHES = (TILE_ROWS + SWEEP - 1) / SWEEP;
const STAGED_WEIGHTS = 4 * DEPTH * TILE_COLUMNS;
const WEIGHT_FETCHES = (STAGED_WEIGHTS + WORKGROUP - 1) / WORKGROUP;
// The weights come first, a plane for each input column. Odd pitches spread over the banks.
const PLANE = 4 * TILE_COLUMNS + 1;
const ROWS_AT = DEPTH * PLANE;
const ROW_PITCH = DEPTH / 2 * 2 + 1;

struct Product {
    depth: i32,
    passes: i32,
    weights: i32,
}

var<private> tile_views: array<RawView, ROW_FETCHES>;
var<private> tile_gradients: array<RawGradient, ROW_FETCHES>;
var<private> tile_affine: Affine;
var<private> tile_slope: NormSlope;
var<private> tile_weights: array<vec4f, WEIGHT_FETCHES>;

// A staged weight as (input column, channel within a column, output column), in the order in which
// the weights lie in memory. Backward, the channel is the output's.
fn staged_weight(item: i32) -> vec3i {
    if BACKWARD {
        let line = quotient(item, DEPTH);
        return vec3i(item - line * DEPTH, remainder(line, 4), quotient(line, 4));
    } else {
        let line = quotient(item, TILE_COLUMNS);
        return vec3i(quotient(line, 4), remainder(line, 4), item - line * TILE_COLUMNS);
    }
}

fn fetch_rows(lane: i32, first: i32, first_input: i32) {
    let k = min(first_input + remainder(lane, DEPTH), p.product.depth - 1);
    for (var f = 0; f < ROW_FETCHES; f++) {
        let row = min(first + min(f * SWEEP + quotient(lane, DEPTH), TILE_ROWS - 1), p.rows - 1);
        if BACKWARD {
            tile_gradients[f] = fetch_gradient(row * p.product.depth + k);
        } else {
            tile_views[f] = fetch_view(row, p.pixels, p.product.depth, k);
        }
    }
    if BACKWARD {
        tile_slope = dy_slope(k);
    } else {
        tile_affine = x_affine(k);
    }
}

fn stage_rows(lane: i32, first_input: i32) {
    let k = remainder(lane, DEPTH);
    for (var f = 0; f < ROW_FETCHES; f++) {
        let row = f * SWEEP + quotient(lane, DEPTH);
        var value: vec4f;
        if BACKWARD {
            value = gradient(tile_gradients[f], tile_slope);
        } else {
            value = view(tile_views[f], tile_affine);
        }
        value = select(value, vec4f(), (p.product.depth % DEPTH != 0) & (first_input + k >= p.product.depth));
        if (lane < SWEEP * DEPTH) & (row < TILE_ROWS) {
            if MATRICES {
                put_left(row, k, value);
            } else {
                stash[ROWS_AT + row * ROW_PITCH + k] = value;
            }
        }
    }
}

fn fetch_weights(lane: i32, first_input: i32, first_column: i32) {
    for (var f = 0; f < WEIGHT_FETCHES; f++) {
        let at = staged_weight(min(f * WORKGROUP + lane, STAGED_WEIGHTS - 1));
        let k = min(first_input + at.x, p.product.depth - 1);
        let column = min(first_column + at.z, p.store.columns - 1);
        if BACKWARD {
            tile_weights[f] = weights[p.product.weights + (4 * column + at.y) * p.product.depth + k];
        } else {
            tile_weights[f] = weights[p.product.weights + (4 * k + at.y) * p.store.columns + column];
        }
    }
}

fn stage_weights(lane: i32) {
    for (var f = 0; f < WEIGHT_FETCHES; f++) {
        if f * WORKGROUP + lane < STAGED_WEIGHTS {
            let at = staged_weight(f * WORKGROUP + lane);
            if MATRICES {
                let line = 4 * select(at.x, at.z, BACKWARD) + at.y;
                put_right(line, select(at.z, at.x, BACKWARD), tile_weights[f]);
            } else {
                stash[at.x * PLANE + at.y * TILE_COLUMNS + at.z] = tile_weights[f];
            }
        }
    }
}

fn multiply_tile(own: i32, band: i32, split: i32, sums: ptr<function, array<vec4f, ROWS * COLUMNS>>) {
    for (var k = split; k < DEPTH; k += SPLITS) {
        var inputs: array<vec4f, ROWS>;
        for (var r = 0; r < ROWS; r++) {
            inputs[r] = stash[ROWS_AT + (r * BANDS + band) * ROW_PITCH + k];
        }
        for (var c = 0; c < COLUMNS; c++) {
            let at = k * PLANE + c * LANES + own;
            var block = mat4x4f(stash[at], stash[at + TILE_COLUMNS], stash[at + 2 * TILE_COLUMNS], stash[at + 3 * TILE_COLUMNS]);
            if BACKWARD {
                block = transpose(block);
            }
            for (var r = 0; r < ROWS; r++) {
                (*sums)[r * COLUMNS + c] = add_product((*sums)[r * COLUMNS + c], block, inputs[r]);
            }
        }
    }
}

// The first split gets the whole sums.
fn add_splits(lane: i32, sums: ptr<function, array<vec4f, ROWS * COLUMNS>>) {
    workgroupBarrier();
    for (var s = 0; s < ROWS * COLUMNS; s++) {
        stash[ROWS_AT + s * WORKGROUP + lane] = (*sums)[s];
    }
    workgroupBarrier();
    if lane < LANES * BANDS {
        for (var split = 1; split < SPLITS; split++) {
            for (var s = 0; s < ROWS * COLUMNS; s++) {
                (*sums)[s] += stash[ROWS_AT + s * WORKGROUP + split * LANES * BANDS + lane];
            }
        }
    }
}

fn product(group: i32, lane: i32) {
    if PRODUCT && !MATRICES {
        const_assert STASH >= ROWS_AT + max(TILE_ROWS * ROW_PITCH, select(0, ROWS * COLUMNS * WORKGROUP, SPLITS > 1));
    }
    let width = p.store.columns;
    let blocks = (width + TILE_COLUMNS - 1) / TILE_COLUMNS;
    let slot = quotient(group, blocks);
    let first_column = (group - slot * blocks) * TILE_COLUMNS;
    let start = slot * p.product.passes * TILE_ROWS;
    let end = min(start + p.product.passes * TILE_ROWS, p.rows);
    let own = remainder(lane, LANES);
    let band = remainder(quotient(lane, LANES), BANDS);
    let split = select(0, quotient(lane, LANES * BANDS), SPLITS > 1);

    fetch_rows(lane, start, 0);
    fetch_weights(lane, 0, first_column);
    if ONE_STAGE {
        stage_weights(lane);
    }
    var tallies: array<Tally, COLUMNS>;
    for (var first = start; first < end; first += TILE_ROWS) {
        var sums = array<vec4f, ROWS * COLUMNS>();
        if MATRICES {
            clear_fragments();
        }
        for (var first_input = 0; first_input < p.product.depth; first_input += DEPTH) {
            workgroupBarrier();
            stage_rows(lane, first_input);
            if !ONE_STAGE {
                stage_weights(lane);
            }
            workgroupBarrier();
            let last = first_input + DEPTH >= p.product.depth;
            let next = select(first, first + TILE_ROWS, last);
            if next < end {
                fetch_rows(lane, next, select(first_input + DEPTH, 0, last));
                if !ONE_STAGE {
                    fetch_weights(lane, select(first_input + DEPTH, 0, last), first_column);
                }
            }
            if MATRICES {
                multiply_fragments();
            } else {
                multiply_tile(own, band, split, &sums);
            }
        }
        if SPLITS > 1 {
            add_splits(lane, &sums);
        }
        if MATRICES {
            stash_fragments();
            for (var r = 0; r < ROWS; r++) {
                sums[r] = stash[min(r * BANDS + band, TILE_ROWS - 1) * RESULT_PITCH + own];
            }
        }
        for (var c = 0; c < COLUMNS; c++) {
            let column = first_column + c * LANES + own;
            if (lane < LANES * BANDS) & (column < width) {
                let by = finish(column);
                var extras: array<Extras, ROWS>;
                for (var r = 0; r < ROWS; r++) {
                    extras[r] = load_extras(min(first + r * BANDS + band, end - 1) * width + column);
                }
                var tally = tallies[c];
                for (var r = 0; r < ROWS; r++) {
                    let row = first + r * BANDS + band;
                    if row < min(first + TILE_ROWS, end) {
                        store(row * width + column, sums[r * COLUMNS + c], extras[r], by, &tally);
                    }
                }
                tallies[c] = tally;
            }
        }
    }
    for (var c = 0; c < COLUMNS; c++) {
        store_tally(slot, lane, first_column + c * LANES + own, tallies[c]);
    }
}
