// Slides the window over the patch of inputs under a tile of outputs, loading each input once.
// The kernel defines `Corner` and `patch_input`.

// import common/window.wgsl

const PATCH_H = (TILE_H - 1) * STRIDE + SIZE;
const PATCH_W = (TILE_W - 1) * STRIDE + SIZE;

fn slide(corner: Corner, taps: array<V, SIZE * SIZE>) -> array<V, TILE_H * TILE_W> {
    var sums = array<V, TILE_H * TILE_W>();
    for (var i = 0; i < PATCH_H; i++) {
        for (var j = 0; j < PATCH_W; j++) {
            if (KNOWN_H == 0 || (i >= PAD && i - PAD < KNOWN_H)) && (KNOWN_W == 0 || (j >= PAD && j - PAD < KNOWN_W)) {
                let input = patch_input(corner, i, j);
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
    }
    return sums;
}
