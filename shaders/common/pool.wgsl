// One thread's part of a sum over rows: every `step`th row from `first` on.

// import common/load.wgsl

// Each x is multiplied by dy.
const GATE_GRADIENT = false;
// Loads that a thread has in flight.
const UNROLL = 1;

fn sum_rows(group: i32, rows: i32, vec4s: i32, vec4_index: i32, first: i32, step: i32) -> vec4f {
    let affine = x_affine(vec4_index);
    var sum = vec4f();
    for (var row = first; row < rows; row += UNROLL * step) {
        for (var u = 0; u < UNROLL; u++) {
            let index = (group * rows + min(row + u * step, rows - 1)) * vec4s + vec4_index;
            var term = ungated(UNPACK(x[index]), affine);
            if GATE_GRADIENT {
                term *= UNPACK(dy[index]);
            }
            sum += select(vec4f(), term, row + u * step < rows);
        }
    }
    return sum;
}
