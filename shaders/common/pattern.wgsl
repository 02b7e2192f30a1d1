// A pattern's axes. A cell holds log(1 + pulses) / log(1 + REFERENCE_CYCLES), with its pulses
// counted over that many cycles. Row 0 is the lowest amplitude.

const REFERENCE_CYCLES = 3600;

fn shade(pulses: f32) -> f32 {
    return select(log(1.0 + pulses) / log(1.0 + REFERENCE_CYCLES), 0.0, pulses == 0.0);
}

fn pulses_of(shaded: f32) -> f32 {
    return exp(shaded * log(1.0 + REFERENCE_CYCLES)) - 1.0;
}

// The amplitude, 0..1, at which a row starts. The axis is the square root of the amplitude, which
// gives weak sources as many rows as strong ones.
fn row_edge(row: i32, rows: i32) -> f32 {
    let share = f32(row) / f32(rows);
    return share * share;
}

fn row_of(amplitude: f32, rows: i32) -> i32 {
    return min(i32(sqrt(max(amplitude, 0.0)) * f32(rows)), rows - 1);
}
