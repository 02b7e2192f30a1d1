//! Turns wgpu's errors, which would panic, into values.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::kernels::graph::DeviceError;

/// The first error that wgpu reported and nobody has seen; a lost device stays.
#[derive(Clone, Default)]
pub struct Fault(Arc<Mutex<Option<DeviceError>>>);

impl Fault {
    /// Takes over the device's handlers, so it is only for a device that is not the caller's.
    pub fn watching(device: &wgpu::Device) -> Self {
        let fault = Self::default();
        let (on_error, on_loss) = (fault.0.clone(), fault.0.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            _ = lock(&on_error).get_or_insert(converted(error))
        }));
        device.set_device_lost_callback(move |reason, message| {
            *lock(&on_loss) =
                Some(DeviceError::Lost(format!("{reason:?} {message}").trim().to_lowercase()));
        });
        fault
    }

    pub fn check(&self) -> Result<(), DeviceError> {
        let mut fault = lock(&self.0);
        match &*fault {
            Some(lost @ DeviceError::Lost(_)) => Err(lost.clone()),
            _ => fault.take().map_or(Ok(()), Err),
        }
    }
}

/// Catches the errors of the calls that `work` makes on this thread.
pub fn catching<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> Result<T, DeviceError> {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    let scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let result = work();
    let errors: Vec<_> = scopes.into_iter().rev().map(|it| pollster::block_on(it.pop())).collect();
    errors.into_iter().flatten().next().map_or(Ok(result), |error| Err(converted(error)))
}

fn converted(error: wgpu::Error) -> DeviceError {
    match error {
        wgpu::Error::OutOfMemory { .. } => DeviceError::OutOfMemory("an allocation failed".into()),
        other => DeviceError::Refused(other.to_string()),
    }
}

/// What the mutexes here guard is whole between any two statements, so a panic spoils nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
