// What the two depthwise kernels share: their sizes, their tiles and the stem's one-channel input.

// The input has one channel, which feeds every output channel.
const STEM = false;
// Whether to branch round a load of padding. A GPU would wait for each load in turn, so there the
// thread loads some other pixel and drops it.
const BRANCH = false;

struct Params {
    columns: i32,
    height: i32,
    width: i32,
    out_height: i32,
    out_width: i32,
    tiles_down: i32,
    tiles_across: i32,
    tiles: i32,
    weights: i32,
    // Where the slices of the weights' gradient start in `partials`.
    slices: i32,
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
    let band = quotient(index, p.tiles_across);
    let sample = quotient(band, p.tiles_down);
    return Tile(sample, (band - sample * p.tiles_down) * TILE_H, (index - band * p.tiles_across) * TILE_W);
}

fn raw_input(pixel: i32, column: i32) -> V {
    if STEM {
        return V(picture[pixel]);
    } else {
        return V(x[pixel * p.columns + column]);
    }
}
