// Ends every submission. Metal reports work that its watchdog killed as finished, so the host
// compares this count with its own before it trusts a result. Adds 1 to `ticks`.

@group(0) @binding(0) var<storage, read_write> ticks: u32;

@compute @workgroup_size(1)
fn main() {
    ticks += 1u;
}
