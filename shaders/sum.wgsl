// Sums over rows: pooling, the gradient of a gate, the losses.
//   y[group, c] = scale * sum over the group's rows of x[row, c]
// With GATE_GRADIENT each x is multiplied by dy, and the sum by the slope of the gate.
// Overwrites y, or adds to it if `accumulate` is set.

const TEAM = 1;
const TEAMS = WORKGROUP / TEAM;

struct Params {
    groups: i32,
    rows: i32,
    columns: i32,
    scale: f32,
    destination: i32,
    accumulate: i32,
    @align(16) load: Load,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(7) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let lane = i32(thread.lane);
    let item = i32(group_index(thread)) * TEAMS + remainder(lane, TEAMS);
    let busy = item < p.groups * p.columns;
    var sum = vec4f();
    if busy {
        sum = sum_rows(quotient(item, p.columns), p.rows, p.columns, remainder(item, p.columns), quotient(lane, TEAMS), TEAM);
    }
    sum = team_sum(lane, TEAMS, TEAM, sum) * p.scale;
    if busy && lane < TEAMS {
        if GATE_GRADIENT {
            sum *= slope(HARD_SIGMOID, gate[item]);
        }
        if p.accumulate != 0 {
            sum += y[p.destination + item];
        }
        y[p.destination + item] = sum;
    }
}
