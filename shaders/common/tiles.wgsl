// What the two depthwise kernels share: their sizes, their tiles and the stem's one-channel input.

// import common/store.wgsl
// import common/window.wgsl

// The input has one channel, which feeds every output channel.
const STEM = false;
// Whether to branch round a load of padding. A GPU would wait for each load in turn, so there the
// thread loads some other pixel and drops it.
const BRANCH = false;

struct Params {
    // Of a pixel.
    vec4s: i32,
    // Of one sample's input and output.
    height: i32,
    width: i32,
    out_height: i32,
    out_width: i32,
    // Tiles in one sample, and in the batch.
    tiles_down: i32,
    tiles_across: i32,
    tiles: i32,
    // Where the layer starts in `weights`, in vec4s.
    weights: i32,
    // Where the split-K partials of the weights' gradient start in `partials`.
    k_splits: i32,
    // A column for each vec4. The rows take turns at the tiles.
    @align(16) grid: Grid,
    @align(16) load: Load,
    @align(16) store: Store,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(11) var<storage> picture: array<f32>;

struct Tile {
    sample: i32,
    top: i32,
    left: i32,
}

fn tile_at(index: i32) -> Tile {
    let tile_row = quotient(index, p.tiles_across);
    let sample = quotient(tile_row, p.tiles_down);
    return Tile(sample, (tile_row - sample * p.tiles_down) * TILE_H, (index - tile_row * p.tiles_across) * TILE_W);
}

// A pixel's place in a map, or some other pixel's if it is padding. It is a row's term plus a
// column's, which the compiler computes once each for a whole patch.
fn index_in(sample: i32, row: i32, across: i32, height: i32, width: i32, vec4s: i32, vec4_index: i32) -> i32 {
    if BRANCH {
        return ((sample * height + row) * width + across) * vec4s + vec4_index;
    } else {
        let line = (sample * height + i32(min(u32(row), u32(height - 1)))) * width * vec4s;
        return line + (i32(min(u32(across), u32(width - 1))) * vec4s + vec4_index);
    }
}

fn input_at(sample: i32, row: i32, across: i32, vec4_index: i32) -> i32 {
    return index_in(sample, row, across, p.height, p.width, select(p.vec4s, 1, STEM), select(vec4_index, 0, STEM));
}

fn raw_input(index: i32) -> V {
    if STEM {
        return V(picture[index]);
    } else {
        return V(x[index]);
    }
}
