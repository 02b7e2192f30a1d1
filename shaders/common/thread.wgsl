// A thread's identity. A large dispatch is folded over three axes, so some workgroups are surplus.

const WORKGROUP = 64;

// The neighbouring channels that a thread treats as one number: a column.
const WIDTH = 4;
alias V = vec4f;

// Workgroup memory. Its uses take turns, with barriers between them.
const STASH = 1;
var<workgroup> stash: array<V, STASH>;

struct Thread {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
}

fn group_index(thread: Thread) -> u32 {
    return (thread.group.z * thread.groups.y + thread.group.y) * thread.groups.x + thread.group.x;
}

// For numbers that are never negative, which signed division would pay to allow for.
fn quotient(a: i32, b: i32) -> i32 {
    return i32(u32(a) / u32(b));
}

fn remainder(a: i32, b: i32) -> i32 {
    return i32(u32(a) % u32(b));
}

fn within(position: i32, extent: i32) -> bool {
    return u32(position) < u32(extent);
}
