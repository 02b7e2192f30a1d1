//! Encoded recordings: on the device while they fit, and streamed from the host after that.

use crate::kernels::{Array, DeviceError, Executor, Program, Tensor};

/// Floats that are uploaded together; up to four times as many where samples are large, since a
/// batch takes a dispatch for each shard that it draws on.
const SHARD: usize = 4 << 20;

pub struct Samples {
    words: usize,
    /// Floats that may still go to the device.
    room: usize,
    resident: Vec<Array>,
    /// The samples after those in `resident`.
    streamed: Vec<f32>,
}

impl Samples {
    /// 1 GiB: the paper's whole fleet as raw bytes.
    pub const DEVICE_ROOM: usize = 256 << 20;

    /// For samples of `words` floats, with up to `room` floats on the device.
    pub fn new(words: usize, room: usize) -> Self {
        Self { words, room, resident: Vec::new(), streamed: Vec::new() }
    }

    fn per_shard(&self) -> usize {
        SHARD.div_ceil(self.words).max((4 * SHARD / self.words).min(128))
    }

    /// Appends whole samples. Call [`Self::settle`] after the last.
    pub fn extend(&mut self, executor: &dyn Executor, values: &[f32]) -> Result<(), DeviceError> {
        for sample in values.chunks(self.words) {
            self.streamed.extend_from_slice(sample);
            if self.streamed.len() == self.per_shard() * self.words {
                self.upload(executor)?;
            }
        }
        Ok(())
    }

    pub fn settle(mut self, executor: &dyn Executor) -> Result<Self, DeviceError> {
        self.upload(executor)?;
        self.room = 0;
        Ok(self)
    }

    fn upload(&mut self, executor: &dyn Executor) -> Result<(), DeviceError> {
        let fits = (1..=self.room).contains(&self.streamed.len());
        match fits.then(|| executor.upload(&self.streamed)) {
            Some(Ok(shard)) => {
                self.room -= shard.len;
                self.resident.push(shard);
                self.streamed.clear();
            }
            None | Some(Err(DeviceError::OutOfMemory(_))) => self.room = 0,
            Some(Err(error)) => return Err(error),
        }
        Ok(())
    }

    /// Fills the port with the samples at `indices`.
    pub fn load(
        &self,
        program: &mut dyn Program,
        port: Tensor,
        indices: &[usize],
    ) -> Result<(), DeviceError> {
        (0..).zip(indices).try_for_each(|(slot, &index)| self.load_one(program, port, slot, index))
    }

    pub fn load_one(
        &self,
        program: &mut dyn Program,
        port: Tensor,
        slot: usize,
        index: usize,
    ) -> Result<(), DeviceError> {
        let resident = self.resident.iter().map(|shard| shard.len).sum::<usize>() / self.words;
        if let Some(index) = index.checked_sub(resident) {
            return program.write(port, slot, &self.streamed[index * self.words..][..self.words]);
        }
        let (shard, within) = (index / self.per_shard(), index % self.per_shard());
        program.gather(port, slot, &self.resident[shard], within * self.words)
    }
}
