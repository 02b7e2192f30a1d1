// The paper's five augmentations, on a sequence and as they show in a pattern. A pattern may also
// be mirrored, cut off below, and laid over a background.
// A thread makes one cell (the grid's row) of one sample (its column). Overwrites y.

// import common/grid.wgsl
// import common/random.wgsl
// import common/pattern.wgsl

const BACKGROUND = false;

struct Params {
    height: i32,
    width: i32,
    // Words of one sample in `levels`.
    words: i32,
    @align(16) grid: Grid,
}

struct AugmentParams {
    shift: i32,
    scale: f32,
    crop_start: f32,
    crop_share: f32,
    noise: f32,
    seed: u32,
    mirror: u32,
    weight: f32,
    lowest_row: i32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> draws: array<AugmentParams>;
@group(0) @binding(2) var<storage> levels: array<u32>;
@group(0) @binding(3) var<storage> patterns: array<f32>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;
@group(0) @binding(5) var<storage> background: array<f32>;

// The row of a cell, and the column that it had before the phase shift.
fn origin(cell: i32, shift: i32) -> vec2i {
    let row = i32(u32(cell) / u32(p.width));
    let column = cell - row * p.width - shift;
    return vec2i(row, select(column, column + p.width, column < 0));
}

@compute @workgroup_size(WORKGROUP)
fn sequence(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    let draw = draws[at.column];
    if at.row >= p.grid.rows {
        return;
    }
    let cell = origin(at.row, draw.shift);
    let byte = u32(cell.x * p.width + cell.y);
    let word = levels[at.column * p.words + i32(byte / 4u)];
    var value = f32((word >> (8u * (byte % 4u))) & 255u) / 255.0;
    if draw.noise > 0.0 {
        // value * N(1, σ²) + N(0, σ²) is one normal variable.
        value += draw.noise * sqrt(1.0 + value * value) * normal_at(draw.seed, at.row);
    }
    let into_crop = cell.x - i32(draw.crop_start * f32(p.height) + 0.5);
    let cropped = into_crop >= 0 && into_crop < i32(draw.crop_share * f32(p.height) + 0.5);
    y[at.column * p.grid.rows + at.row] = select(min(value * draw.scale, 1.0), 0.0, cropped);
}

// Uniform, but never so near 0 or 1 that an error in the last bit could round a whole number away.
fn dither(seed: u32, index: i32) -> f32 {
    return 0.01 + 0.98 * uniform_at(seed, index);
}

// Of `count` pulses spaced evenly over the amplitudes `held`, those that lie in `span`.
fn landing(count: f32, held: vec2f, span: vec2f, offset: f32) -> f32 {
    let below = floor(count * saturate((span - held.x) / (held.y - held.x)) + offset);
    return below.y - below.x;
}

// Scaling moves pulses between rows, noise blurs the rows' edges, and a crop drops its share.
// Pulses stay whole, by rounding at random: a lone pulse smeared over two cells is nothing that a
// real pattern shows.
@compute @workgroup_size(WORKGROUP)
fn pattern(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    let draw = draws[at.column];
    if at.row >= p.grid.rows {
        return;
    }
    let cell = origin(at.row, draw.shift);
    // The amplitudes that land in this row. The top row also takes all that clip.
    var span = vec2f(row_edge(cell.x, p.height), row_edge(cell.x + 1, p.height)) / draw.scale;
    if cell.x == p.height - 1 {
        span = vec2f(span.x, max(span.y, 1.0));
    }
    let column = select(cell.y, p.width - 1 - cell.y, draw.mirror == 1u);
    let last = row_of(span.y + draw.noise, p.height);
    var pulses = 0.0;
    for (var row = row_of(span.x - draw.noise, p.height); row <= last; row++) {
        let source = row * p.width + column;
        let found = pulses_of(patterns[at.column * p.grid.rows + source]);
        let whole = max(floor(found + 0.45), 1.0);
        let kept = floor(whole * (1.0 - draw.crop_share) + dither(draw.seed, 3 * source));
        // Half go up by σ and half down, which has the Gaussian's mean and variance.
        let raised = floor(0.5 * kept + dither(draw.seed, 3 * source + 1));
        let held = vec2f(row_edge(row, p.height), row_edge(row + 1, p.height));
        let offset = dither(draw.seed, 3 * source + 2);
        let landed = landing(raised, held, span - draw.noise, offset)
            + landing(kept - raised, held, span + draw.noise, 1.0 - offset);
        pulses += found * landed / whole;
    }
    pulses *= select(draw.weight, 0.0, cell.x < draw.lowest_row);
    if BACKGROUND {
        let shaded = background[at.column * p.grid.rows + at.row];
        pulses += select(pulses_of(shaded), 0.0, shaded == 0.0);
    }
    y[at.column * p.grid.rows + at.row] = shade(pulses);
}
