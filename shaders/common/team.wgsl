// Long sums. A team of TEAM threads shares one item, and a tree adds their parts in a fixed order.
// Every thread of the workgroup must call `team_sum`, even one without an item.

const TEAM = 1;
const TEAMS = WORKGROUP / TEAM;

var<workgroup> parts: array<vec4f, WORKGROUP>;

// Neighbouring threads have neighbouring items, so that their loads coalesce.
fn team_item(thread: Thread) -> i32 {
    return i32(group_index(thread) * TEAMS + thread.lane % TEAMS);
}

fn team_member(thread: Thread) -> i32 {
    return i32(thread.lane / TEAMS);
}

// Only member 0 gets the whole sum.
fn team_sum(thread: Thread, part: vec4f) -> vec4f {
    var sum = part;
    if TEAM > 1 {
        for (var half = u32(WORKGROUP / 2); half >= TEAMS; half /= 2u) {
            if thread.lane >= half && thread.lane < 2u * half {
                parts[thread.lane] = sum;
            }
            workgroupBarrier();
            if thread.lane < half {
                sum += parts[thread.lane + half];
            }
        }
        workgroupBarrier();
    }
    return sum;
}
