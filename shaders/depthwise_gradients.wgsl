// Depthwise convolution and the stem, both gradients in one pass.
//   dx[n,y,x,c] = sum over the taps (i,j) that reach (y,x) of dy[n,oy,ox,c] * w[i,j,c]
//   dw[i,j,c]   = sum over the same pairs of dy[n,oy,ox,c] * x[n,y,x,c]
// A thread owns several tiles of TILE_H x TILE_W inputs, multiples of the stride, and loads each
// dy that touches a tile once. Overwrites dx (as y) and its slot's slice of dw in `partials`.

const INPUT_GRADIENT = true;
// The outputs that touch a tile start BEFORE rows and columns ahead of the tile's own.
const BEFORE = PAD / STRIDE;
const PATCH_H = BEFORE + (TILE_H - 1 + PAD) / STRIDE + 1;
const PATCH_W = BEFORE + (TILE_W - 1 + PAD) / STRIDE + 1;

fn patch_gradient(index: i32, inside: bool, norm: NormSlope) -> V {
    var value = V();
    if BRANCH {
        if inside {
            value = gradient(fetch_gradient(index), norm);
        }
    } else {
        value = select(value, gradient(fetch_gradient(select(0, index, inside)), norm), inside);
    }
    return value;
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let at = place(thread);
    if at.outside {
        return;
    }
    var taps: array<V, SIZE * SIZE>;
    if INPUT_GRADIENT {
        taps = load_taps(p.weights, p.columns, at.column);
    }
    let affine = x_affine(at.column);
    let norm = dy_slope(at.column);
    let by = finish(at.column);
    var tally = Tally();
    var dw: array<V, SIZE * SIZE>;
    for (var index = at.row; index < p.tiles; index += p.grid.rows) {
        let tile = tile_at(index);
        let first = (tile.sample * p.height + tile.top) * p.width + tile.left;
        var extras: array<Extras, TILE_H * TILE_W>;
        var inputs: array<V, TILE_H * TILE_W>;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                let inside = (tile.top + r < p.height) & (tile.left + c < p.width);
                let pixel = select(first, first + r * p.width + c, inside);
                let raw = raw_input(pixel, at.column);
                extras[r * TILE_W + c] = Extras(load_addend(pixel * p.columns + at.column), raw);
                inputs[r * TILE_W + c] = select(V(), ungated(raw, affine), inside);
            }
        }
        let top = quotient(tile.top, STRIDE) - BEFORE;
        let left = quotient(tile.left, STRIDE) - BEFORE;
        let corner = (tile.sample * p.out_height + top) * p.out_width + left;
        var dx = array<V, TILE_H * TILE_W>();
        for (var i = 0; i < PATCH_H; i++) {
            for (var j = 0; j < PATCH_W; j++) {
                if (KNOWN_H == 0 || (i >= BEFORE && i - BEFORE < KNOWN_H)) && (KNOWN_W == 0 || (j >= BEFORE && j - BEFORE < KNOWN_W)) {
                    let inside = within(top + i, p.out_height) & within(left + j, p.out_width);
                    let g = patch_gradient((corner + i * p.out_width + j) * p.columns + at.column, inside, norm);
                    for (var r = 0; r < TILE_H; r++) {
                        for (var c = 0; c < TILE_W; c++) {
                            const DOWN = r + PAD - (i - BEFORE) * STRIDE;
                            const ACROSS = c + PAD - (j - BEFORE) * STRIDE;
                            if DOWN >= 0 && DOWN < SIZE && ACROSS >= 0 && ACROSS < SIZE {
                                const TAP = DOWN * SIZE + ACROSS;
                                const OWN = r * TILE_W + c;
                                dw[TAP] = fma(g, inputs[OWN], dw[TAP]);
                                if INPUT_GRADIENT {
                                    dx[OWN] = fma(g, taps[TAP], dx[OWN]);
                                }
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
                        store((first + r * p.width + c) * p.columns + at.column, dx[OWN], extras[OWN], by, &tally);
                    }
                }
            }
        }
    }
    store_tally(at.slot, i32(thread.lane), at.column, tally);
    store_slice(at, i32(thread.lane), dw);
}

fn store_slice(at: Place, lane: i32, dw: array<V, SIZE * SIZE>) {
    let start = p.slices + at.slot * SIZE * SIZE * p.columns + at.column;
    if MERGED {
        const_assert STASH >= SIZE * WORKGROUP;
        // A row of taps at a time; each band adds up one tap for all bands.
        for (var i = 0; i < SIZE; i++) {
            workgroupBarrier();
            for (var j = 0; j < SIZE; j++) {
                stash[j * WORKGROUP + lane] = dw[i * SIZE + j];
            }
            workgroupBarrier();
            for (var j = quotient(lane, LANES); j < SIZE; j += BANDS) {
                var sum = V();
                for (var band = 0; band != BANDS; band++) {
                    sum += stash[j * WORKGROUP + band * LANES + remainder(lane, LANES)];
                }
                partials[start + (i * SIZE + j) * p.columns] = sum;
            }
        }
    } else {
        for (var t = 0; t < SIZE * SIZE; t++) {
            partials[start + t * p.columns] = dw[t];
        }
    }
}
