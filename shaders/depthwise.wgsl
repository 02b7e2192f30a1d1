// Depthwise convolution, and the stem.
//   y[n,oy,ox,c] = sum over the taps (i,j) of x[n, oy*STRIDE + i - PAD, ox*STRIDE + j - PAD, c] * w[i,j,c]
// A thread makes several tiles of TILE_H x TILE_W outputs for one column. Overwrites y.

struct Corner {
    pixel: i32,
    top: i32,
    left: i32,
    column: i32,
    affine: Affine,
}

fn patch_input(corner: Corner, i: i32, j: i32) -> V {
    let inside = within(corner.top + i, p.height) & within(corner.left + j, p.width);
    let pixel = corner.pixel + i * p.width + j;
    var input = V();
    if BRANCH {
        if inside {
            input = ungated(raw_input(pixel, corner.column), corner.affine);
        }
    } else {
        input = select(input, ungated(raw_input(select(0, pixel, inside), corner.column), corner.affine), inside);
    }
    return input;
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let at = place(thread);
    if at.outside {
        return;
    }
    let taps = load_taps(p.weights, p.columns, at.column);
    let affine = x_affine(at.column);
    let by = finish(at.column);
    var tally = Tally();
    for (var index = at.row; index < p.tiles; index += p.grid.rows) {
        let tile = tile_at(index);
        let top = tile.top * STRIDE - PAD;
        let left = tile.left * STRIDE - PAD;
        let sums = slide(Corner((tile.sample * p.height + top) * p.width + left, top, left, at.column, affine), taps);
        let first = (tile.sample * p.out_height + tile.top) * p.out_width + tile.left;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                if (tile.top + r < p.out_height) & (tile.left + c < p.out_width) {
                    let output = (first + r * p.out_width + c) * p.columns + at.column;
                    store(output, sums[r * TILE_W + c], load_extras(output), by, &tally);
                }
            }
        }
    }
    store_tally(at.slot, i32(thread.lane), at.column, tally);
}
