//! Encoded recordings: on the device while they fit, and streamed from the host after that.

use std::sync::Arc;

use crate::kernels::{Array, Cpu, DeviceError, Executor, Program, Tensor};

/// Floats that are uploaded together; up to four times as many where samples are large, since a
/// batch takes a dispatch for each shard that it reads.
const SHARD: usize = 4 << 20;
/// Floats that go to the device: 1 GiB, the paper's whole fleet as raw bytes.
const DEVICE_ROOM: usize = 256 << 20;
/// Floats of small rows that are streamed as one, since each upload costs a GPU's driver a buffer.
const JOINED: usize = 128 << 10;

pub struct Samples {
    /// All of one length.
    rows: Vec<Arc<[f32]>>,
    /// The first rows again, on the device.
    shards: Vec<Array>,
}

fn rows_in_a_shard(words: usize) -> usize {
    SHARD.div_ceil(words).max((4 * SHARD / words).min(128))
}

impl Samples {
    /// For rows that are used once.
    pub fn on_host(rows: impl IntoIterator<Item = Arc<[f32]>>) -> Self {
        Self { rows: rows.into_iter().collect(), shards: Vec::new() }
    }

    /// For rows that are used again and again.
    pub fn upload(executor: &dyn Executor, rows: Vec<Arc<[f32]>>) -> Result<Self, DeviceError> {
        // The CPU executor would only make a second copy in the same memory.
        Self::upload_within(
            if executor.name() == Cpu.name() { 0 } else { DEVICE_ROOM },
            executor,
            rows,
        )
    }

    fn upload_within(
        room: usize,
        executor: &dyn Executor,
        rows: Vec<Arc<[f32]>>,
    ) -> Result<Self, DeviceError> {
        let (words, mut shards) = (rows.first().map_or(1, |row| row.len()), Vec::new());
        let count = rows_in_a_shard(words);
        for shard in rows.chunks(count).take(room / (count * words)) {
            match executor.upload(&shard.concat()) {
                Err(DeviceError::OutOfMemory(_)) => break,
                result => shards.push(result?),
            }
        }
        Ok(Self { rows, shards })
    }

    /// Fills the port, from its sample `first` on, with the rows at `indices`.
    pub fn load(
        &self,
        program: &mut dyn Program,
        port: Tensor,
        first: usize,
        indices: &[usize],
    ) -> Result<(), DeviceError> {
        let words = self.rows.first().map_or(1, |row| row.len());
        let count = rows_in_a_shard(words);
        let shard = |index: usize| self.shards.get(index / count);
        let runs = indices.chunk_by(|&a, &b| shard(a).or(shard(b)).is_none());
        let mut slot = first;
        for run in runs.flat_map(|run| run.chunks((JOINED / words).max(1))) {
            match (run, shard(run[0])) {
                (&[index], Some(shard)) => {
                    program.gather(port, slot, shard, index % count * words)?
                }
                (&[index], None) => program.write(port, slot, &self.rows[index])?,
                _ => {
                    let rows: Vec<_> = run.iter().map(|&index| &*self.rows[index]).collect();
                    program.write(port, slot, &rows.concat())?
                }
            }
            slot += run.len();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{Gpu, GpuOptions, Graph, Shape, find_adapter};

    #[test]
    fn samples_stream_once_the_device_is_full() {
        const WORDS: usize = 3 << 20;
        let gpu = Gpu::open(find_adapter(None).unwrap(), GpuOptions::default()).unwrap();
        let rows = (0..7u8).map(|value| vec![value.into(); WORDS].into()).collect();
        let (samples, mut graph) =
            (Samples::upload_within(6 * WORDS, &gpu, rows).unwrap(), Graph::default());
        assert_eq!(samples.shards.iter().map(|shard| shard.len).sum::<usize>(), 5 * WORDS);
        let port = graph.port(Shape::new(WORDS / 4, 1, 4));
        let mean = graph.pool(port.into());
        graph.expose(mean);
        let mut program = gpu.compile(&graph, &[], 4).unwrap();
        samples.load(&mut *program, port, 0, &[6, 1, 5, 4]).unwrap();
        program.run(4).unwrap();
        let expected = [6.0, 1.0, 5.0, 4.0].map(|value| [value; 4]).concat();
        approx::assert_relative_eq!(program.read(mean, 4).unwrap()[..], expected[..]);
    }

    #[test]
    fn small_rows_stream_together_and_in_order() {
        const WORDS: usize = JOINED / 4;
        let gpu = Gpu::open(find_adapter(None).unwrap(), GpuOptions::default()).unwrap();
        let samples = Samples::on_host((0..6u8).map(|value| vec![value.into(); WORDS].into()));
        let mut graph = Graph::default();
        let port = graph.port(Shape::vector(WORDS));
        let mut program = gpu.compile(&graph, &[], 7).unwrap();
        let before = gpu.counts().unwrap().uploads;
        samples.load(&mut *program, port, 1, &[5, 0, 3, 3, 1, 4]).unwrap();
        assert_eq!(gpu.counts().unwrap().uploads - before, 2);
        let found = program.read(port, 7).unwrap();
        assert!(found.into_iter().step_by(WORDS).eq([0.0, 5.0, 0.0, 3.0, 3.0, 1.0, 4.0]));
    }
}
