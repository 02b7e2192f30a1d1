// Sums over rows: pooling, the gradient of a gate, the slices of a weight gradient, the losses.
//   y[group, c] = scale * sum over the group's rows of x[row, c]
// With GATE_GRADIENT each x is multiplied by dy, and the sum by the slope of the gate.
// Overwrites y, or adds to it if `accumulate` is set.

const GATE_GRADIENT = false;

struct Params {
    groups: i32,
    rows: i32,
    columns: i32,
    scale: f32,
    origin: i32,
    destination: i32,
    accumulate: i32,
    @align(16) load: Load,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(7) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let item = team_item(thread);
    let busy = item < p.groups * p.columns;
    var sum = vec4f();
    if busy {
        let group = item / p.columns;
        let column = item - group * p.columns;
        let affine = x_affine(column);
        let start = p.origin + group * p.rows * p.columns + column;
        for (var row = team_member(thread); row < p.rows; row += TEAM) {
            let index = start + row * p.columns;
            if GATE_GRADIENT {
                sum += ungated(x[index], affine) * dy[index];
            } else {
                sum += ungated(x[index], affine);
            }
        }
    }
    sum = team_sum(thread, sum) * p.scale;
    if busy && team_member(thread) == 0 {
        if GATE_GRADIENT {
            sum *= slope(HARD_SIGMOID, gate[item]);
        }
        if p.accumulate != 0 {
            sum += y[p.destination + item];
        }
        y[p.destination + item] = sum;
    }
}
