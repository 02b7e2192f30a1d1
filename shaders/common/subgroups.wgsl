// The entry point of variants that use subgroups, which only some devices may compile.

var<private> subgroup: i32;
var<private> subgroups: i32;
var<private> leads_subgroup: bool;

@compute @workgroup_size(WORKGROUP)
fn with_subgroups(
    thread: Thread,
    @builtin(subgroup_id) index: u32,
    @builtin(num_subgroups) count: u32,
    @builtin(subgroup_invocation_id) member: u32,
) {
    subgroup = i32(index);
    subgroups = i32(count);
    leads_subgroup = member == 0u;
    run(thread);
}

// Every thread gets the whole workgroup's sum, whatever the size and layout of its subgroups.
fn workgroup_sum(part: vec4f) -> vec4f {
    let own = subgroupAdd(part);
    if leads_subgroup {
        stash[subgroup] = own;
    }
    workgroupBarrier();
    var sum = vec4f();
    for (var other = 0; other < subgroups; other++) {
        sum += stash[other];
    }
    workgroupBarrier();
    return sum;
}
