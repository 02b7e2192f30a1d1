//! Whether the host has room for a request.

use super::executor::DeviceError;

/// The system grants memory freely and takes it back by killing the process, so a large request is
/// compared first with what is free, or with `budget`.
pub fn afford_on_host(bytes: usize, budget: Option<u64>) -> Result<(), DeviceError> {
    let free = || {
        if bytes < 64 << 20 {
            return u64::MAX;
        }
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        system
            .available_memory()
            .min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory))
    };
    let available = budget.unwrap_or_else(free);
    if bytes as u64 <= available {
        return Ok(());
    }
    Err(DeviceError::OutOfMemory(format!(
        "this needs {} MiB and {} MiB are available",
        bytes >> 20,
        available >> 20
    )))
}
