// Which part of the work a thread has. Work is a grid of rows (pixels, mostly) by columns
// (vec4s of channels, mostly). The kernel's parameters `p` hold it as `grid`.

// import common/thread.wgsl

// Threads run through the grid row by row.
const FLAT = false;
// Otherwise a workgroup is a block of THREADS_Y rows by THREADS_X columns, and THREADS_X divides
// the columns. A wide block coalesces a GPU's loads; with one column, a software driver loads the
// weights as scalars.
const THREADS_X = 1;
const THREADS_Y = WORKGROUP / THREADS_X;
// A workgroup adds up its threads' sums before it writes them, so all must stay to the end.
const MERGED = false;

struct Grid {
    rows: i32,
    columns: i32,
}

struct Place {
    row: i32,
    column: i32,
    // Where the thread's sums go: its row or, if MERGED, its block's.
    slot: i32,
}

fn place(group_id: vec3u, local_id: u32) -> Place {
    let group = group_index(group_id);
    let local_index = i32(local_id);
    if FLAT {
        let row = quotient(group * WORKGROUP + local_index, p.grid.columns);
        return Place(row, group * WORKGROUP + local_index - row * p.grid.columns, row);
    } else {
        let blocks = quotient(p.grid.columns, THREADS_X);
        let block = quotient(group, blocks);
        let row = block * THREADS_Y + quotient(local_index, THREADS_X);
        let column = (group - block * blocks) * THREADS_X + remainder(local_index, THREADS_X);
        return Place(row, column, select(row, block, MERGED));
    }
}

// Whether the thread may return at once. If MERGED, a whole workgroup gets the same answer.
fn outside(group_id: vec3u, local_id: u32) -> bool {
    if MERGED {
        return quotient(group_index(group_id), quotient(p.grid.columns, THREADS_X)) * THREADS_Y >= p.grid.rows;
    } else {
        return place(group_id, local_id).row >= p.grid.rows;
    }
}
