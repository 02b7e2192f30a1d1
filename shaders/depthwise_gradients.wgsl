// Depthwise convolution and the stem, both gradients in one pass.
//   dx[n,y,x,c] = sum over the taps (i,j) that reach (y,x) of dy[n,oy,ox,c] * w[i,j,c]
//   dw[i,j,c]   = sum over the same pairs of dy[n,oy,ox,c] * x[n,y,x,c]
// A thread owns several tiles of TILE_H x TILE_W inputs, multiples of the stride, and loads each
// dy that touches a tile once. Overwrites dx (as y) and the thread's slice of dw in `partials`.

const INPUT_GRADIENT = true;
// The outputs that touch a tile start BEFORE rows and columns ahead of the tile's own.
const BEFORE = PAD / STRIDE;
const PATCH_H = BEFORE + (TILE_H - 1 + PAD) / STRIDE + 1;
const PATCH_W = BEFORE + (TILE_W - 1 + PAD) / STRIDE + 1;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let at = place(thread);
    if at.row >= p.grid.rows {
        return;
    }
    var taps: array<vec4f, SIZE * SIZE>;
    if INPUT_GRADIENT {
        taps = load_taps(at.column);
    }
    let affine = x_affine(at.column);
    let norm = dy_slope(at.column);
    let by = finish(at.column);
    var tally = Tally();
    var dw: array<vec4f, SIZE * SIZE>;
    for (var index = at.row; index < p.tiles; index += p.grid.rows) {
        let tile = tile_at(index);
        let first = (tile.sample * p.height + tile.top) * p.width + tile.left;
        var raw = array<vec4f, TILE_H * TILE_W>();
        var inputs: array<vec4f, TILE_H * TILE_W>;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                let inside = (tile.top + r < p.height) & (tile.left + c < p.width);
                raw[r * TILE_W + c] = raw_input(select(first, first + r * p.width + c, inside), at.column);
                inputs[r * TILE_W + c] = select(vec4f(), ungated(raw[r * TILE_W + c], affine), inside);
            }
        }
        let top = tile.top / STRIDE - BEFORE;
        let left = tile.left / STRIDE - BEFORE;
        let corner = (tile.sample * p.out_height + top) * p.out_width + left;
        var dx = array<vec4f, TILE_H * TILE_W>();
        for (var i = 0; i < PATCH_H; i++) {
            for (var j = 0; j < PATCH_W; j++) {
                var gradient = vec4f();
                if within(top + i, p.out_height) & within(left + j, p.out_width) {
                    gradient = load_dy((corner + i * p.out_width + j) * p.columns + at.column, norm);
                }
                for (var r = 0; r < TILE_H; r++) {
                    for (var c = 0; c < TILE_W; c++) {
                        const DOWN = r + PAD - (i - BEFORE) * STRIDE;
                        const ACROSS = c + PAD - (j - BEFORE) * STRIDE;
                        if DOWN >= 0 && DOWN < SIZE && ACROSS >= 0 && ACROSS < SIZE {
                            const TAP = DOWN * SIZE + ACROSS;
                            const OWN = r * TILE_W + c;
                            dw[TAP] = fma(gradient, inputs[OWN], dw[TAP]);
                            if INPUT_GRADIENT {
                                dx[OWN] = fma(gradient, taps[TAP], dx[OWN]);
                            }
                        }
                    }
                }
            }
        }
        if INPUT_GRADIENT {
            for (var r = 0; r < TILE_H; r++) {
                for (var c = 0; c < TILE_W; c++) {
                    if (tile.top + r < p.height) & (tile.left + c < p.width) {
                        const OWN = r * TILE_W + c;
                        let pixel = first + r * p.width + c;
                        store_through(pixel * p.columns + at.column, dx[OWN], raw[OWN], by, &tally);
                    }
                }
            }
        }
    }
    store_tally(at.row, at.column, tally);
    for (var t = 0; t < SIZE * SIZE; t++) {
        partials[p.slices + (at.row * SIZE * SIZE + t) * p.columns + at.column] = dw[t];
    }
}
