// An inverted residual block with fixed batch norms: the expansion (or the STEM), the depthwise
// convolution and, with PROJECT, the projection. The wide tensors between them never leave the
// workgroup.
// A workgroup makes AREA_H x AREA_W pixels of one sample, CHUNK wide columns at a time: all chunks
// with PROJECT, else one. Overwrites y, and with POOL the area's sums in `partials`.

const STEM = false;
const PROJECT = false;
const POOL = false;
const EXPAND_ACTIVATION = 0;
const FILTER_ACTIVATION = 0;
const AREA_H = 4;
const AREA_W = 8;
const CHUNK = 4;
// A thread's tile of the expansion.
const ROWS = 4;
const COLUMNS = 1;
// Columns of the projection.
const OUTPUTS = 4;
// The input's extent where one area spans that axis, and otherwise 0.
const SPANNED_H = 0;
const SPANNED_W = 0;

// The expanded pixels under an area, and those of them that are not known to be padding.
const REGION_H = (AREA_H - 1) * STRIDE + SIZE;
const REGION_W = (AREA_W - 1) * STRIDE + SIZE;
const LIVE_H = select(REGION_H, SPANNED_H, SPANNED_H != 0);
const LIVE_W = select(REGION_W, SPANNED_W, SPANNED_W != 0);
const AREA = AREA_H * AREA_W;
const PROJECT_BANDS = WORKGROUP / OUTPUTS;
const PROJECT_ROWS = (AREA + PROJECT_BANDS - 1) / PROJECT_BANDS;
// The stash holds the region, then the filtered area. An odd pitch spreads its rows over the banks.
const FILTERED = REGION_H * REGION_W * CHUNK;
const PITCH = CHUNK / 2 * 2 + 1;
const_assert STASH >= max(FILTERED + select(0, AREA * PITCH, PROJECT), WORKGROUP);

struct Layer {
    offsets: Offsets,
    @align(16) weights: i32,
}

struct Params {
    samples: i32,
    // Of the expanded map.
    height: i32,
    width: i32,
    columns: i32,
    // Columns of x; for the stem, the picture's extent.
    depth: i32,
    picture_height: i32,
    picture_width: i32,
    out_height: i32,
    out_width: i32,
    areas_down: i32,
    areas_across: i32,
    project_weights: i32,
    @align(16) expand: Layer,
    @align(16) depthwise: Layer,
    @align(16) grid: Grid,
    @align(16) load: Load,
    @align(16) store: Store,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(11) var<storage> picture: array<f32>;

struct Area {
    sample: i32,
    top: i32,
    left: i32,
}

// A live pixel: where it lies in the map, and in the region.
struct Spot {
    row: i32,
    column: i32,
    home: i32,
    inside: bool,
}

fn spot(area: Area, live: i32) -> Spot {
    let down = quotient(live, LIVE_W) + select(0, PAD, SPANNED_H != 0);
    let across = remainder(live, LIVE_W) + select(0, PAD, SPANNED_W != 0);
    let row = area.top * STRIDE - PAD + down;
    let column = area.left * STRIDE - PAD + across;
    return Spot(row, column, (down * REGION_W + across) * CHUNK, within(row, p.height) & within(column, p.width));
}

// The stem is 3 x 3 with stride 2.
fn stem_at(sample: i32, at: Spot, column: i32) -> vec4f {
    var sum = vec4f();
    for (var t = 0; t < 9; t++) {
        let row = 2 * at.row + t / 3 - 1;
        let across = 2 * at.column + t % 3 - 1;
        let inside = within(row, p.picture_height) & within(across, p.picture_width);
        let value = picture[select(0, (sample * p.picture_height + row) * p.picture_width + across, inside)];
        sum = fma(vec4f(select(0.0, value, inside)), weights[p.expand.weights + t * p.columns + column], sum);
    }
    return sum;
}

fn expand(area: Area, chunk: i32, lane: i32) {
    const EXPAND_LANES = CHUNK / COLUMNS;
    const EXPAND_BANDS = WORKGROUP / EXPAND_LANES;
    let own = remainder(lane, EXPAND_LANES);
    let band = quotient(lane, EXPAND_LANES);
    let end = select(0, LIVE_H * LIVE_W, band < EXPAND_BANDS);
    var affines: array<Affine, COLUMNS>;
    for (var c = 0; c < COLUMNS; c++) {
        affines[c] = folded(p.expand.offsets, p.columns, chunk + c * EXPAND_LANES + own);
    }
    for (var first = band; first < end; first += ROWS * EXPAND_BANDS) {
        var spots: array<Spot, ROWS>;
        var starts: array<i32, ROWS>;
        for (var r = 0; r < ROWS; r++) {
            spots[r] = spot(area, first + r * EXPAND_BANDS);
            let pixel = (area.sample * p.height + spots[r].row) * p.width + spots[r].column;
            starts[r] = select(0, pixel * p.depth, spots[r].inside);
        }
        var sums = array<vec4f, ROWS * COLUMNS>();
        if STEM {
            for (var r = 0; r < ROWS; r++) {
                for (var c = 0; c < COLUMNS; c++) {
                    sums[r * COLUMNS + c] = stem_at(area.sample, spots[r], chunk + c * EXPAND_LANES + own);
                }
            }
        } else {
            for (var k = 0; k < p.depth; k++) {
                var inputs: array<vec4f, ROWS>;
                for (var r = 0; r < ROWS; r++) {
                    inputs[r] = V(x[starts[r] + k]);
                }
                for (var c = 0; c < COLUMNS; c++) {
                    let block = weight_block(p.expand.weights, k, chunk + c * EXPAND_LANES + own, p.columns);
                    for (var r = 0; r < ROWS; r++) {
                        sums[r * COLUMNS + c] = add_product(sums[r * COLUMNS + c], block, inputs[r]);
                    }
                }
            }
        }
        for (var r = 0; r < ROWS; r++) {
            if first + r * EXPAND_BANDS < end {
                for (var c = 0; c < COLUMNS; c++) {
                    let value = activate(EXPAND_ACTIVATION, fma(sums[r * COLUMNS + c], affines[c].scale, affines[c].shift));
                    stash[spots[r].home + c * EXPAND_LANES + own] = select(vec4f(), value, spots[r].inside);
                }
            }
        }
    }
}

alias Corner = i32;

fn patch_input(corner: Corner, i: i32, j: i32) -> vec4f {
    return stash[corner + (i * REGION_W + j) * CHUNK];
}

// Returns the sum of the thread's outputs.
fn convolve(area: Area, chunk: i32, lane: i32) -> vec4f {
    const TILES_ACROSS = AREA_W / TILE_W;
    const TILE_BANDS = WORKGROUP / CHUNK;
    let own = remainder(lane, CHUNK);
    let band = quotient(lane, CHUNK);
    let end = select(0, AREA_H / TILE_H * TILES_ACROSS, band < TILE_BANDS);
    var total = vec4f();
    for (var tile = band; tile < end; tile += TILE_BANDS) {
        let top = quotient(tile, TILES_ACROSS) * TILE_H;
        let left = remainder(tile, TILES_ACROSS) * TILE_W;
        let affine = folded(p.depthwise.offsets, p.columns, chunk + own);
        let taps = load_taps(p.depthwise.weights, p.columns, chunk + own);
        let sums = slide((top * REGION_W + left) * STRIDE * CHUNK + own, taps);
        let first = (area.sample * p.out_height + area.top + top) * p.out_width + area.left + left;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                let value = activate(FILTER_ACTIVATION, fma(sums[r * TILE_W + c], affine.scale, affine.shift));
                if PROJECT {
                    stash[FILTERED + ((top + r) * AREA_W + left + c) * PITCH + own] = value;
                } else {
                    if (area.top + top + r < p.out_height) & (area.left + left + c < p.out_width) {
                        y[(first + r * p.out_width + c) * p.columns + chunk + own] = Y(value);
                        total += value;
                    }
                }
            }
        }
    }
    return total;
}

fn project(area: Area, lane: i32) {
    let column = remainder(lane, OUTPUTS);
    let band = quotient(lane, OUTPUTS);
    var sums = array<vec4f, PROJECT_ROWS>();
    for (var chunk = 0; chunk < p.columns; chunk += CHUNK) {
        expand(area, chunk, lane);
        workgroupBarrier();
        convolve(area, chunk, lane);
        workgroupBarrier();
        for (var k = 0; k != CHUNK; k++) {
            let block = weight_block(p.project_weights, chunk + k, column, OUTPUTS);
            for (var r = 0; r < PROJECT_ROWS; r++) {
                sums[r] = add_product(sums[r], block, stash[FILTERED + min(r * PROJECT_BANDS + band, AREA - 1) * PITCH + k]);
            }
        }
    }
    let by = finish(column);
    var tally = Tally();
    var outputs: array<i32, PROJECT_ROWS>;
    var extras: array<Extras, PROJECT_ROWS>;
    for (var r = 0; r < PROJECT_ROWS; r++) {
        let pixel = r * PROJECT_BANDS + band;
        let row = area.top + quotient(pixel, AREA_W);
        let across = area.left + remainder(pixel, AREA_W);
        let inside = (band < PROJECT_BANDS) & (pixel < AREA) & (row < p.out_height) & (across < p.out_width);
        outputs[r] = select(-1, ((area.sample * p.out_height + row) * p.out_width + across) * OUTPUTS + column, inside);
        extras[r] = load_extras(max(outputs[r], 0));
    }
    for (var r = 0; r < PROJECT_ROWS; r++) {
        if outputs[r] >= 0 {
            store(outputs[r], sums[r], extras[r], by, &tally);
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let lane = i32(thread.lane);
    let chunks = select(p.columns / CHUNK, 1, PROJECT);
    let index = quotient(i32(group_index(thread)), chunks);
    let band = quotient(index, p.areas_across);
    let sample = quotient(band, p.areas_down);
    if sample >= p.samples {
        return;
    }
    let area = Area(sample, (band - sample * p.areas_down) * AREA_H, (index - band * p.areas_across) * AREA_W);
    if SPANNED_H != KNOWN_H || SPANNED_W != KNOWN_W {
        for (var at = lane; at < FILTERED; at += WORKGROUP) {
            stash[at] = vec4f();
        }
        workgroupBarrier();
    }
    if PROJECT {
        project(area, lane);
    } else {
        let chunk = remainder(i32(group_index(thread)), chunks) * CHUNK;
        expand(area, chunk, lane);
        workgroupBarrier();
        let part = convolve(area, chunk, lane);
        if POOL {
            workgroupBarrier();
            let sum = team_sum(lane, CHUNK, min(WORKGROUP / CHUNK, AREA / (TILE_H * TILE_W)), part);
            if lane < CHUNK {
                partials[index * p.columns + chunk + lane] = sum;
            }
        }
    }
}
