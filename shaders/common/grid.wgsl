// Which part of the work a thread has. Work is a grid of rows (pixels, mostly) by columns
// (channels, mostly).

// False: neighbouring threads take neighbouring columns, which coalesces a GPU's loads.
// True: a workgroup shares one column, so a software driver loads its weights as scalars.
const LANES_ON_ROWS = false;

struct Grid {
    rows: i32,
    columns: i32,
}

struct Place {
    row: i32,
    column: i32,
}

// A thread is outside the grid exactly when its row is.
fn place(thread: Thread) -> Place {
    let group = group_index(thread);
    let columns = u32(p.grid.columns);
    if LANES_ON_ROWS {
        return Place(i32(group / columns * WORKGROUP + thread.lane), i32(group % columns));
    } else {
        let index = group * WORKGROUP + thread.lane;
        return Place(i32(index / columns), i32(index % columns));
    }
}
