// Which part of the work a thread has. Work is a grid of rows (pixels, mostly) by columns
// (channels, mostly).

// Threads run through the grid row by row.
const FLAT = false;
// Otherwise a workgroup is a block of BANDS rows by LANES columns, and LANES divides the columns.
// Many lanes coalesce a GPU's loads; with one, a software driver loads the weights as scalars.
const LANES = 1;
const BANDS = WORKGROUP / LANES;
// The bands add up their sums before they leave them, so they must all stay to the end.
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
    outside: bool,
}

fn place(thread: Thread) -> Place {
    let group = i32(group_index(thread));
    let lane = i32(thread.lane);
    if FLAT {
        let row = quotient(group * WORKGROUP + lane, p.grid.columns);
        return Place(row, group * WORKGROUP + lane - row * p.grid.columns, row, row >= p.grid.rows);
    } else {
        let blocks = quotient(p.grid.columns, LANES);
        let block = quotient(group, blocks);
        let row = block * BANDS + quotient(lane, LANES);
        let column = (group - block * blocks) * LANES + remainder(lane, LANES);
        if MERGED {
            return Place(row, column, block, block * BANDS >= p.grid.rows);
        } else {
            return Place(row, column, row, row >= p.grid.rows);
        }
    }
}
