// A depthwise window, and the tile of pixels that a thread moves it over.

// import common/load.wgsl

const SIZE = 3;
const STRIDE = 1;
const PAD = SIZE / 2;
const TILE_H = 2;
const TILE_W = 4;
// The extent of the map under a tile's patch, where one tile spans that axis, and otherwise 0. Padding
// that is known to be padding costs nothing.
const KNOWN_H = 0;
const KNOWN_W = 0;

fn load_taps(start: i32, vec4s: i32, vec4_index: i32) -> array<V, SIZE * SIZE> {
    var taps: array<V, SIZE * SIZE>;
    for (var t = 0; t < SIZE * SIZE; t++) {
        taps[t] = weight(start + t * vec4s + vec4_index);
    }
    return taps;
}
