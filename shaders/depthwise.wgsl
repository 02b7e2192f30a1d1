// Depthwise convolution, and the stem.
//   y[n,oy,ox,c] = sum over the taps (i,j) of x[n, oy*STRIDE + i - PAD, ox*STRIDE + j - PAD, c] * w[i,j,c]
// A thread makes several tiles of TILE_H x TILE_W outputs for one vec4. Overwrites y.

// import common/grid.wgsl
// import common/load.wgsl
// import common/store.wgsl
// import common/tiles.wgsl
// import common/slide.wgsl

struct Corner {
    sample: i32,
    top: i32,
    left: i32,
    vec4_index: i32,
    affine: Affine,
}

fn patch_input(corner: Corner, i: i32, j: i32) -> V {
    let pixel = input_pixel(corner.sample, vec2i(corner.top + i, corner.left + j), sure_in_patch(vec2i(i, j), PAD), corner.vec4_index);
    var input = V();
    if BRANCH {
        if pixel.inside {
            input = ungated(raw_input(pixel.index), corner.affine);
        }
    } else {
        input = select(input, ungated(raw_input(pixel.index), corner.affine), pixel.inside);
    }
    return input;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    if outside(group_id, local_id) {
        return;
    }
    let taps = load_taps(p.weights, p.vec4s, at.column);
    let affine = x_affine(at.column);
    let by = finish(at.column);
    var stats = PartialStats();
    for (var index = at.row; index < p.tiles; index += p.grid.rows) {
        let tile = tile_at(index);
        let top = tile.top * STRIDE - PAD;
        let left = tile.left * STRIDE - PAD;
        let sums = slide(Corner(tile.sample, top, left, at.column, affine), taps);
        let first = (tile.sample * p.out_height + tile.top) * p.out_width + tile.left;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                if output_pixel(tile.sample, vec2i(tile.top + r, tile.left + c), sure_in_tile(vec2i(r, c)), at.column).inside {
                    let output = (first + r * p.out_width + c) * p.vec4s + at.column;
                    store(output, sums[r * TILE_W + c], load_extras(output), by, &stats);
                }
            }
        }
    }
    store_stats(at.slot, i32(local_id), at.column, stats);
}
