// The paper's five augmentations, on a sequence and as they show in a pattern.
// A thread makes one cell (the grid's row) of one sample (its column). Overwrites y.

struct Params {
    height: i32,
    width: i32,
    // Words of one sample in `levels`.
    words: i32,
    @align(16) grid: Grid,
}

struct Draw {
    shift: i32,
    scale: f32,
    crop_start: f32,
    crop_share: f32,
    noise: f32,
    seed: u32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> draws: array<Draw>;
@group(0) @binding(2) var<storage> levels: array<u32>;
@group(0) @binding(3) var<storage> patterns: array<f32>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;

// The row of a cell, and the column that it had before the phase shift.
fn origin(cell: i32, shift: i32) -> vec2i {
    let row = i32(u32(cell) / u32(p.width));
    let column = cell - row * p.width - shift;
    return vec2i(row, select(column, column + p.width, column < 0));
}

@compute @workgroup_size(WORKGROUP)
fn sequence(thread: Thread) {
    let at = place(thread);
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

// Scaling moves pulses between rows, noise blurs the rows' edges, and a crop drops its share.
@compute @workgroup_size(WORKGROUP)
fn pattern(thread: Thread) {
    let at = place(thread);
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
    // Noise of ±σ either way has the Gaussian's mean and variance.
    let blur = vec2f(draw.noise);
    var pulses = 0.0;
    let last = row_of(span.y + draw.noise, p.height);
    for (var row = row_of(span.x - draw.noise, p.height); row <= last; row++) {
        let held = vec2f(row_edge(row, p.height), row_edge(row + 1, p.height));
        let share = 0.5 * (overlap(span - blur, held) + overlap(span + blur, held)) / (held.y - held.x);
        pulses += share * pulses_of(patterns[at.column * p.grid.rows + row * p.width + cell.y]);
    }
    y[at.column * p.grid.rows + at.row] = shade(pulses * (1.0 - draw.crop_share));
}
