// The entry point of variants that use subgroups, which only some devices may compile.
// The kernel defines `run`.

// import common/thread.wgsl

var<private> subgroup: i32;
var<private> subgroups: i32;
var<private> leads_subgroup: bool;

@compute @workgroup_size(WORKGROUP)
fn with_subgroups(
    @builtin(workgroup_id) group_id: vec3u,
    @builtin(local_invocation_index) local_id: u32,
    @builtin(subgroup_id) index: u32,
    @builtin(num_subgroups) count: u32,
    @builtin(subgroup_invocation_id) member: u32,
) {
    subgroup = i32(index);
    subgroups = i32(count);
    leads_subgroup = member == 0u;
    run(group_id, local_id);
}
