// What the depthwise kernels share: the window, the tiles and the one-channel input of the stem.

const SIZE = 3;
const STRIDE = 1;
const PAD = SIZE / 2;
const TILE_H = 2;
const TILE_W = 4;
// The input has one channel, which feeds every output channel.
const STEM = false;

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
    let band = i32(u32(index) / u32(p.tiles_across));
    let sample = i32(u32(band) / u32(p.tiles_down));
    return Tile(sample, (band - sample * p.tiles_down) * TILE_H, (index - band * p.tiles_across) * TILE_W);
}

fn within(position: i32, extent: i32) -> bool {
    return u32(position) < u32(extent);
}

fn raw_input(pixel: i32, column: i32) -> vec4f {
    if STEM {
        return vec4f(picture[pixel]);
    } else {
        return x[pixel * p.columns + column];
    }
}

fn load_taps(column: i32) -> array<vec4f, SIZE * SIZE> {
    var taps: array<vec4f, SIZE * SIZE>;
    for (var t = 0; t < SIZE * SIZE; t++) {
        taps[t] = weights[p.weights + t * p.columns + column];
    }
    return taps;
}
