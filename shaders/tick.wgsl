// Ends every submission. Metal reports work that its watchdog killed as finished, so the host
// compares this count with its own before it trusts a result. One thread adds 1 to `ticks`.

// import common/thread.wgsl

@group(0) @binding(0) var<storage, read_write> ticks: u32;

@compute @workgroup_size(WORKGROUP)
fn main() {
    ticks += 1u;
}
