// Long sums. A workgroup holds `reductions` reduction groups of `size` threads. Each group sums one
// item, and a tree adds its threads' parts in a fixed order. Neighbouring threads are in
// neighbouring groups, so that their loads coalesce.

// import common/thread.wgsl

// Every thread of the workgroup must call this, even one without an item. Only the first thread
// of a reduction group gets the whole sum.
fn reduce(local_index: i32, reductions: i32, size: i32, part: vec4f) -> vec4f {
    var sum = part;
    if WORKGROUP_MEMORY >= WORKGROUP {
        for (var left = size; left > 1; left = (left + 1) / 2) {
            let half = (left + 1) / 2 * reductions;
            if local_index >= half && local_index < left * reductions {
                workgroup_memory[local_index] = sum;
            }
            workgroupBarrier();
            if local_index + half < left * reductions {
                sum += workgroup_memory[local_index + half];
            }
        }
        workgroupBarrier();
    }
    return sum;
}
