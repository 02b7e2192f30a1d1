// One thread's part of a sum over rows: every `step`th row from `first` on.

// Each x is multiplied by dy.
const GATE_GRADIENT = false;
// Loads that a thread has in flight.
const UNROLL = 1;

fn sum_rows(group: i32, rows: i32, columns: i32, column: i32, first: i32, step: i32) -> vec4f {
    let affine = x_affine(column);
    var sum = vec4f();
    for (var row = first; row < rows; row += UNROLL * step) {
        for (var u = 0; u < UNROLL; u++) {
            let index = (group * rows + min(row + u * step, rows - 1)) * columns + column;
            var term = ungated(V(x[index]), affine);
            if GATE_GRADIENT {
                term *= V(dy[index]);
            }
            sum += select(vec4f(), term, row + u * step < rows);
        }
    }
    return sum;
}
