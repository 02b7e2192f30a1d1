// Long sums. A workgroup holds `teams` teams of `size` threads. A team shares one item, and a tree
// adds its members' parts in a fixed order. Neighbouring threads are in neighbouring teams, so
// that their loads coalesce.

// Every thread of the workgroup must call this, even one without an item. Only member 0 gets the
// whole sum.
fn team_sum(lane: i32, teams: i32, size: i32, part: vec4f) -> vec4f {
    var sum = part;
    if STASH >= WORKGROUP {
        for (var left = size; left > 1; left = (left + 1) / 2) {
            let half = (left + 1) / 2 * teams;
            if lane >= half && lane < left * teams {
                stash[lane] = sum;
            }
            workgroupBarrier();
            if lane + half < left * teams {
                sum += stash[lane + half];
            }
        }
        workgroupBarrier();
    }
    return sum;
}
