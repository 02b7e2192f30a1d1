// merge.wgsl with SUBGROUPS. Its entry point is `with_subgroups`.

// import merge.wgsl
// import common/subgroups.wgsl

// Every thread gets the whole workgroup's sum, whatever the size and layout of its subgroups.
fn workgroup_sum(part: vec4f) -> vec4f {
    let own = subgroupAdd(part);
    if leads_subgroup {
        workgroup_memory[subgroup] = own;
    }
    workgroupBarrier();
    var sum = vec4f();
    for (var other = 0; other < subgroups; other++) {
        sum += workgroup_memory[other];
    }
    workgroupBarrier();
    return sum;
}
