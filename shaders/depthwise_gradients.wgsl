// Depthwise convolution and the stem, both gradients in one pass.
//   dx[n,y,x,c] = sum over the taps (i,j) that reach (y,x) of dy[n,oy,ox,c] * w[i,j,c]
//   dw[i,j,c]   = sum over the same pairs of dy[n,oy,ox,c] * x[n,y,x,c]
// A thread owns several tiles of TILE_H x TILE_W inputs, multiples of the stride, and loads each
// dy that touches a tile once. Overwrites dx (as y) and its slot's split-K partial of dw in `partials`.

// import common/grid.wgsl
// import common/load.wgsl
// import common/store.wgsl
// import common/tiles.wgsl

const INPUT_GRADIENT = true;
// The outputs that touch a tile start BEFORE rows and columns ahead of the tile's own.
const BEFORE = PAD / STRIDE;
const PATCH_H = BEFORE + (TILE_H - 1 + PAD) / STRIDE + 1;
const PATCH_W = BEFORE + (TILE_W - 1 + PAD) / STRIDE + 1;

fn patch_gradient(pixel: Pixel, norm: NormSlope) -> V {
    var value = V();
    if BRANCH {
        if pixel.inside {
            value = gradient(fetch_gradient(pixel.index), norm);
        }
    } else {
        value = select(value, gradient(fetch_gradient(pixel.index), norm), pixel.inside);
    }
    return value;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let at = place(group_id, local_id);
    if outside(group_id, local_id) {
        return;
    }
    var taps: array<V, SIZE * SIZE>;
    if INPUT_GRADIENT {
        taps = load_taps(p.weights, p.vec4s, at.column);
    }
    let affine = x_affine(at.column);
    let norm = dy_slope(at.column);
    let by = finish(at.column);
    var stats = PartialStats();
    var dw: array<V, SIZE * SIZE>;
    for (var index = at.row; index < p.tiles; index += p.grid.rows) {
        let tile = tile_at(index);
        let first = (tile.sample * p.height + tile.top) * p.width + tile.left;
        var extras: array<Extras, TILE_H * TILE_W>;
        var inputs: array<V, TILE_H * TILE_W>;
        for (var r = 0; r < TILE_H; r++) {
            for (var c = 0; c < TILE_W; c++) {
                let pixel = input_pixel(tile.sample, vec2i(tile.top + r, tile.left + c), sure_in_tile(vec2i(r, c)), at.column);
                var own = pixel.index;
                if BRANCH {
                    own = select(0, own, pixel.inside);
                }
                let raw = raw_input(own);
                extras[r * TILE_W + c] = Extras(load_addend(own), raw);
                inputs[r * TILE_W + c] = select(V(), ungated(raw, affine), pixel.inside);
            }
        }
        let top = quotient(tile.top, STRIDE) - BEFORE;
        let left = quotient(tile.left, STRIDE) - BEFORE;
        var dx = array<V, TILE_H * TILE_W>();
        for (var i = 0; i < PATCH_H; i++) {
            for (var j = 0; j < PATCH_W; j++) {
                if (KNOWN_H == 0 || (i >= BEFORE && i - BEFORE < KNOWN_H)) && (KNOWN_W == 0 || (j >= BEFORE && j - BEFORE < KNOWN_W)) {
                    let g = patch_gradient(output_pixel(tile.sample, vec2i(top + i, left + j), sure_in_patch(vec2i(i, j), BEFORE), at.column), norm);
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
                    if input_pixel(tile.sample, vec2i(tile.top + r, tile.left + c), sure_in_tile(vec2i(r, c)), at.column).inside {
                        const OWN = r * TILE_W + c;
                        store((first + r * p.width + c) * p.vec4s + at.column, dx[OWN], extras[OWN], by, &stats);
                    }
                }
            }
        }
    }
    store_stats(at.slot, i32(local_id), at.column, stats);
    store_split_k(at, i32(local_id), dw);
}

fn store_split_k(at: Place, local_index: i32, dw: array<V, SIZE * SIZE>) {
    let start = p.k_splits + at.slot * SIZE * SIZE * p.vec4s + at.column;
    if MERGED {
        const_assert WORKGROUP_MEMORY >= SIZE * WORKGROUP;
        // A row of taps at a time; each row of threads adds up one tap for all rows of threads.
        for (var i = 0; i < SIZE; i++) {
            workgroupBarrier();
            for (var j = 0; j < SIZE; j++) {
                workgroup_memory[j * WORKGROUP + local_index] = dw[i * SIZE + j];
            }
            workgroupBarrier();
            for (var j = quotient(local_index, THREADS_X); j < SIZE; j += THREADS_Y) {
                var sum = V();
                for (var thread_y = 0; thread_y < no_unroll(THREADS_Y); thread_y++) {
                    sum += workgroup_memory[j * WORKGROUP + thread_y * THREADS_X + remainder(local_index, THREADS_X)];
                }
                partials[start + (i * SIZE + j) * p.vec4s] = sum;
            }
        }
    } else {
        for (var t = 0; t < SIZE * SIZE; t++) {
            partials[start + t * p.vec4s] = dw[t];
        }
    }
}
