// An inverted residual block with fixed batch norms: the expansion (or the STEM), the depthwise
// convolution and, with PROJECT, the projection. The wide tensors between them never leave the
// workgroup.
// A workgroup makes AREA_H x AREA_W pixels of one sample, CHUNK wide vec4s at a time: all chunks
// with PROJECT, else one. Overwrites y, and with POOL the area's sums in `partials`.

// import common/load.wgsl
// import common/store.wgsl
// import common/matmul.wgsl
// import common/reduce.wgsl
// import common/slide.wgsl

const STEM = false;
const PROJECT = false;
const POOL = false;
// One row of taps at a time: more reads of workgroup memory, in far fewer registers.
const BY_ROWS = false;
const EXPAND_ACTIVATION = 0;
const FILTER_ACTIVATION = 0;
const AREA_H = 4;
const AREA_W = 8;
const CHUNK = 4;
// A thread's tile of the expansion.
const ROWS = 4;
const VEC4S = 1;
// Vec4s of the projection.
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
const PROJECT_THREADS_Y = WORKGROUP / OUTPUTS;
const PROJECT_ROWS = (AREA + PROJECT_THREADS_Y - 1) / PROJECT_THREADS_Y;
// Workgroup memory holds the region, then the filtered area. An odd pitch spreads its rows over the banks.
const FILTERED = REGION_H * REGION_W * CHUNK;
const PITCH = CHUNK / 2 * 2 + 1;
const_assert WORKGROUP_MEMORY >= max(FILTERED + select(0, AREA * PITCH, PROJECT), WORKGROUP);

struct Layer {
    offsets: Offsets,
    @align(16) weights: i32,
}

struct Params {
    samples: i32,
    // Of the expanded map.
    height: i32,
    width: i32,
    vec4s: i32,
    // Vec4s of x; for the stem, the picture's extent.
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
    across: i32,
    home: i32,
    inside: bool,
}

fn spot(area: Area, live: i32) -> Spot {
    let down = quotient(live, LIVE_W) + select(0, PAD, SPANNED_H != 0);
    let across = remainder(live, LIVE_W) + select(0, PAD, SPANNED_W != 0);
    let row = area.top * STRIDE - PAD + down;
    let pixel_x = area.left * STRIDE - PAD + across;
    return Spot(row, pixel_x, (down * REGION_W + across) * CHUNK, within(row, p.height) & within(pixel_x, p.width));
}

// The stem is 3 x 3 with stride 2.
fn stem_at(sample: i32, at: Spot, vec4_index: i32) -> vec4f {
    var sum = vec4f();
    for (var t = 0; t < 9; t++) {
        let row = 2 * at.row + t / 3 - 1;
        let across = 2 * at.across + t % 3 - 1;
        let inside = within(row, p.picture_height) & within(across, p.picture_width);
        let value = picture[select(0, (sample * p.picture_height + row) * p.picture_width + across, inside)];
        sum = fma(vec4f(select(0.0, value, inside)), weight(p.expand.weights + t * p.vec4s + vec4_index), sum);
    }
    return sum;
}

fn expand(area: Area, chunk: i32, local_index: i32) {
    const EXPAND_THREADS_X = CHUNK / VEC4S;
    const EXPAND_THREADS_Y = WORKGROUP / EXPAND_THREADS_X;
    let own = remainder(local_index, EXPAND_THREADS_X);
    let thread_y = quotient(local_index, EXPAND_THREADS_X);
    let end = select(0, LIVE_H * LIVE_W, thread_y < EXPAND_THREADS_Y);
    var affines: array<Affine, VEC4S>;
    for (var c = 0; c < VEC4S; c++) {
        affines[c] = folded(p.expand.offsets, p.vec4s, chunk + c * EXPAND_THREADS_X + own);
    }
    for (var first = thread_y; first < end; first += ROWS * EXPAND_THREADS_Y) {
        var spots: array<Spot, ROWS>;
        var starts: array<i32, ROWS>;
        for (var r = 0; r < ROWS; r++) {
            spots[r] = spot(area, first + r * EXPAND_THREADS_Y);
            let pixel = (area.sample * p.height + spots[r].row) * p.width + spots[r].across;
            starts[r] = select(0, pixel * p.depth, spots[r].inside);
        }
        var sums = array<vec4f, ROWS * VEC4S>();
        if STEM {
            for (var r = 0; r < ROWS; r++) {
                for (var c = 0; c < VEC4S; c++) {
                    sums[r * VEC4S + c] = stem_at(area.sample, spots[r], chunk + c * EXPAND_THREADS_X + own);
                }
            }
        } else {
            for (var k = 0; k < p.depth; k++) {
                var inputs: array<vec4f, ROWS>;
                for (var r = 0; r < ROWS; r++) {
                    inputs[r] = V(x[starts[r] + k]);
                }
                for (var c = 0; c < VEC4S; c++) {
                    let block = weight_block(p.expand.weights, k, chunk + c * EXPAND_THREADS_X + own, p.vec4s);
                    for (var r = 0; r < ROWS; r++) {
                        sums[r * VEC4S + c] = add_matmul(sums[r * VEC4S + c], block, inputs[r]);
                    }
                }
            }
        }
        for (var r = 0; r < ROWS; r++) {
            if first + r * EXPAND_THREADS_Y < end {
                for (var c = 0; c < VEC4S; c++) {
                    let value = activate(EXPAND_ACTIVATION, fma(sums[r * VEC4S + c], affines[c].scale, affines[c].shift));
                    workgroup_memory[spots[r].home + c * EXPAND_THREADS_X + own] = select(vec4f(), value, spots[r].inside);
                }
            }
        }
    }
}

alias Corner = i32;

fn patch_input(corner: Corner, i: i32, j: i32) -> vec4f {
    return workgroup_memory[corner + (i * REGION_W + j) * CHUNK];
}

fn slide_by_rows(corner: Corner, vec4_index: i32) -> array<V, TILE_H * TILE_W> {
    var sums = array<V, TILE_H * TILE_W>();
    for (var i = 0; i < no_unroll(SIZE); i++) {
        var taps: array<V, SIZE>;
        for (var j = 0; j < SIZE; j++) {
            taps[j] = weight(p.depthwise.weights + (i * SIZE + j) * p.vec4s + vec4_index);
        }
        for (var r = 0; r < TILE_H; r++) {
            for (var j = 0; j < PATCH_W; j++) {
                let input = patch_input(corner, r * STRIDE + i, j);
                for (var c = 0; c < TILE_W; c++) {
                    const ACROSS = j - c * STRIDE;
                    if ACROSS >= 0 && ACROSS < SIZE {
                        sums[r * TILE_W + c] = fma(input, taps[ACROSS], sums[r * TILE_W + c]);
                    }
                }
            }
        }
    }
    return sums;
}

// Returns the sum of the thread's outputs.
fn convolve(area: Area, chunk: i32, local_index: i32) -> vec4f {
    const TILES_ACROSS = AREA_W / TILE_W;
    const TILE_THREADS_Y = WORKGROUP / CHUNK;
    let own = remainder(local_index, CHUNK);
    let thread_y = quotient(local_index, CHUNK);
    let end = select(0, AREA_H / TILE_H * TILES_ACROSS, thread_y < TILE_THREADS_Y);
    var total = vec4f();
    for (var tile = thread_y; tile < end; tile += TILE_THREADS_Y) {
        let top = quotient(tile, TILES_ACROSS) * TILE_H;
        let left = remainder(tile, TILES_ACROSS) * TILE_W;
        let corner = (top * REGION_W + left) * STRIDE * CHUNK + own;
        var sums: array<V, TILE_H * TILE_W>;
        if BY_ROWS {
            sums = slide_by_rows(corner, chunk + own);
        } else {
            sums = slide(corner, load_taps(p.depthwise.weights, p.vec4s, chunk + own));
        }
        let affine = folded(p.depthwise.offsets, p.vec4s, chunk + own);
        let first = (area.sample * p.out_height + area.top + top) * p.out_width + area.left + left;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                let value = activate(FILTER_ACTIVATION, fma(sums[r * TILE_W + c], affine.scale, affine.shift));
                if PROJECT {
                    workgroup_memory[FILTERED + ((top + r) * AREA_W + left + c) * PITCH + own] = value;
                } else {
                    if (area.top + top + r < p.out_height) & (area.left + left + c < p.out_width) {
                        y[(first + r * p.out_width + c) * p.vec4s + chunk + own] = Y(value);
                        total += value;
                    }
                }
            }
        }
    }
    return total;
}

fn project(area: Area, local_index: i32) {
    let vec4_index = remainder(local_index, OUTPUTS);
    let thread_y = quotient(local_index, OUTPUTS);
    var sums = array<vec4f, PROJECT_ROWS>();
    for (var chunk = 0; chunk < p.vec4s; chunk += CHUNK) {
        expand(area, chunk, local_index);
        workgroupBarrier();
        convolve(area, chunk, local_index);
        workgroupBarrier();
        for (var k = 0; k < no_unroll(CHUNK); k++) {
            let block = weight_block(p.project_weights, chunk + k, vec4_index, OUTPUTS);
            for (var r = 0; r < PROJECT_ROWS; r++) {
                sums[r] = add_matmul(sums[r], block, workgroup_memory[FILTERED + min(r * PROJECT_THREADS_Y + thread_y, AREA - 1) * PITCH + k]);
            }
        }
    }
    let by = finish(vec4_index);
    var stats = PartialStats();
    var outputs: array<i32, PROJECT_ROWS>;
    var extras: array<Extras, PROJECT_ROWS>;
    for (var r = 0; r < PROJECT_ROWS; r++) {
        let pixel = r * PROJECT_THREADS_Y + thread_y;
        let row = area.top + quotient(pixel, AREA_W);
        let across = area.left + remainder(pixel, AREA_W);
        let inside = (thread_y < PROJECT_THREADS_Y) & (pixel < AREA) & (row < p.out_height) & (across < p.out_width);
        outputs[r] = select(-1, ((area.sample * p.out_height + row) * p.out_width + across) * OUTPUTS + vec4_index, inside);
        extras[r] = load_extras(max(outputs[r], 0));
    }
    for (var r = 0; r < PROJECT_ROWS; r++) {
        if outputs[r] >= 0 {
            store(outputs[r], sums[r], extras[r], by, &stats);
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let local_index = i32(local_id);
    let chunks = select(p.vec4s / CHUNK, 1, PROJECT);
    let index = quotient(group_index(group_id), chunks);
    let tile_row = quotient(index, p.areas_across);
    let sample = quotient(tile_row, p.areas_down);
    if sample >= p.samples {
        return;
    }
    let area = Area(sample, (tile_row - sample * p.areas_down) * AREA_H, (index - tile_row * p.areas_across) * AREA_W);
    if SPANNED_H != KNOWN_H || SPANNED_W != KNOWN_W {
        for (var at = local_index; at < FILTERED; at += WORKGROUP) {
            workgroup_memory[at] = vec4f();
        }
        workgroupBarrier();
    }
    if PROJECT {
        project(area, local_index);
    } else {
        let chunk = remainder(group_index(group_id), chunks) * CHUNK;
        expand(area, chunk, local_index);
        workgroupBarrier();
        let part = convolve(area, chunk, local_index);
        if POOL {
            workgroupBarrier();
            let sum = reduce(local_index, CHUNK, min(WORKGROUP / CHUNK, AREA / (TILE_H * TILE_W)), part);
            if local_index < CHUNK {
                partials[index * p.vec4s + chunk + local_index] = sum;
            }
        }
    }
}
