// What the two depthwise kernels share: their sizes, their tiles and the stem's one-channel input.

// import common/store.wgsl
// import common/window.wgsl

// The input has one channel, which feeds every output channel.
const STEM = false;
// Whether to branch round a load of padding. A GPU would wait for each load in turn, so there the
// thread loads some other pixel and drops it.
const BRANCH = false;
// From a tile's corner on, so many rows and columns lie in the map even for the last tile: of the
// tile itself, and of the patch under it.
const TILE_INSIDE_H = 0;
const TILE_INSIDE_W = 0;
const PATCH_INSIDE_H = 0;
const PATCH_INSIDE_W = 0;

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

struct Pixel {
    // Its place in the map, or some other pixel's if it is padding.
    index: i32,
    inside: bool,
}

// `at` is a row and a column. Where `sure` of one, it lies in the map and needs no check. The index
// is a row's term plus a column's, which the compiler computes once each for a whole patch.
fn pixel_in(sample: i32, at: vec2i, sure: vec2<bool>, extent: vec2i, vec4s: i32, vec4_index: i32) -> Pixel {
    let inside = (sure.x | within(at.x, extent.x)) & (sure.y | within(at.y, extent.y));
    if BRANCH {
        return Pixel(((sample * extent.x + at.x) * extent.y + at.y) * vec4s + vec4_index, inside);
    } else {
        let kept = select(vec2i(min(vec2u(at), vec2u(extent - 1))), at, sure);
        return Pixel((sample * extent.x + kept.x) * extent.y * vec4s + (kept.y * vec4s + vec4_index), inside);
    }
}

fn input_pixel(sample: i32, at: vec2i, sure: vec2<bool>, vec4_index: i32) -> Pixel {
    return pixel_in(sample, at, sure, vec2i(p.height, p.width), select(p.vec4s, 1, STEM), select(vec4_index, 0, STEM));
}

fn output_pixel(sample: i32, at: vec2i, sure: vec2<bool>, vec4_index: i32) -> Pixel {
    return pixel_in(sample, at, sure, vec2i(p.out_height, p.out_width), p.vec4s, vec4_index);
}

fn sure_in_tile(at: vec2i) -> vec2<bool> {
    return at < vec2i(TILE_INSIDE_H, TILE_INSIDE_W);
}

// The patch starts `lead` rows and columns ahead of its tile.
fn sure_in_patch(at: vec2i, lead: i32) -> vec2<bool> {
    return vec2u(at - lead) < vec2u(PATCH_INSIDE_H, PATCH_INSIDE_W);
}

fn raw_input(index: i32) -> V {
    if STEM {
        return V(picture[index]);
    } else {
        return UNPACK(x[index]);
    }
}
