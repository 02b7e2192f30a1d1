// A thread's identity. A large dispatch is folded over three axes, so some workgroups are surplus.

const WORKGROUP = 64;

struct Thread {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
}

fn group_index(thread: Thread) -> u32 {
    return (thread.group.z * thread.groups.y + thread.group.y) * thread.groups.x + thread.group.x;
}
