// Depthwise convolution, and the stem.
//   y[n,oy,ox,c] = sum over the taps (i,j) of x[n, oy*STRIDE + i - PAD, ox*STRIDE + j - PAD, c] * w[i,j,c]
// A thread makes several tiles of TILE_H x TILE_W outputs for four channels, and loads each input
// of a tile once. Overwrites y.

const PATCH_H = (TILE_H - 1) * STRIDE + SIZE;
const PATCH_W = (TILE_W - 1) * STRIDE + SIZE;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let at = place(thread);
    if at.row >= p.grid.rows {
        return;
    }
    let taps = load_taps(at.column);
    let affine = x_affine(at.column);
    let by = finish(at.column);
    var tally = Tally();
    for (var index = at.row; index < p.tiles; index += p.grid.rows) {
        let tile = tile_at(index);
        let top = tile.top * STRIDE - PAD;
        let left = tile.left * STRIDE - PAD;
        let corner = (tile.sample * p.height + top) * p.width + left;
        var sums = array<vec4f, TILE_H * TILE_W>();
        for (var i = 0; i < PATCH_H; i++) {
            for (var j = 0; j < PATCH_W; j++) {
                var input = vec4f();
                if within(top + i, p.height) & within(left + j, p.width) {
                    input = ungated(raw_input(corner + i * p.width + j, at.column), affine);
                }
                for (var r = 0; r < TILE_H; r++) {
                    for (var c = 0; c < TILE_W; c++) {
                        const DOWN = i - r * STRIDE;
                        const ACROSS = j - c * STRIDE;
                        if DOWN >= 0 && DOWN < SIZE && ACROSS >= 0 && ACROSS < SIZE {
                            sums[r * TILE_W + c] = fma(input, taps[DOWN * SIZE + ACROSS], sums[r * TILE_W + c]);
                        }
                    }
                }
            }
        }
        let first = (tile.sample * p.out_height + tile.top) * p.out_width + tile.left;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                if (tile.top + r < p.out_height) & (tile.left + c < p.out_width) {
                    let pixel = first + r * p.out_width + c;
                    store(pixel * p.columns + at.column, sums[r * TILE_W + c], by, &tally);
                }
            }
        }
    }
    store_tally(at.row, at.column, tally);
}
