// A sequence of packed bytes to its pattern, in three dispatches: clear the counts, count the
// pulses of each level and phase, then gather the counts that each cell of the pattern covers.
// Level 0 is no pulse. The grid's column is the sample. Overwrites `counts` and y.

const LEVELS = 256;

struct Params {
    cycles: i32,
    phases: i32,
    // Words of one sample in `levels`.
    words: i32,
    height: i32,
    width: i32,
    @align(16) grid: Grid,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> levels: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn clear(thread: Thread) {
    let at = place(thread);
    if at.row < p.grid.rows {
        atomicStore(&counts[at.column * p.grid.rows + at.row], 0u);
    }
}

@compute @workgroup_size(WORKGROUP)
fn count(thread: Thread) {
    let at = place(thread);
    if at.row >= p.grid.rows {
        return;
    }
    var word = levels[at.column * p.words + at.row];
    for (var cell = 4 * at.row; word != 0u && cell < p.cycles * p.phases; cell++) {
        let level = i32(word & 255u);
        if level != 0 {
            atomicAdd(&counts[(at.column * LEVELS + level) * p.phases + cell % p.phases], 1u);
        }
        word >>= 8u;
    }
}

@compute @workgroup_size(WORKGROUP)
fn gather(thread: Thread) {
    let at = place(thread);
    if at.row >= p.grid.rows {
        return;
    }
    let row = at.row / p.width;
    let column = at.row - row * p.width;
    let amplitudes = vec2f(row_edge(row, p.height), row_edge(row + 1, p.height)) * LEVELS;
    let phases = vec2f(vec2i(column, column + 1) * p.phases) / f32(p.width);
    var pulses = 0.0;
    for (var level = i32(amplitudes.x); f32(level) < amplitudes.y && level < LEVELS; level++) {
        let share = overlap(amplitudes, f32(level) + vec2f(0.0, 1.0));
        for (var phase = i32(phases.x); f32(phase) < phases.y && phase < p.phases; phase++) {
            let found = atomicLoad(&counts[(at.column * LEVELS + level) * p.phases + phase]);
            pulses += f32(found) * share * overlap(phases, f32(phase) + vec2f(0.0, 1.0));
        }
    }
    y[at.column * p.grid.rows + at.row] = shade(pulses * REFERENCE_CYCLES / f32(p.cycles));
}
