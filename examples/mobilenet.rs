//! Trains MobileNetV3 on the program's own device and buffers, and then runs it.

use std::ops::RangeInclusive;
use std::time::Instant;

use ssafl::kernels::{
    AdamStep, Backbone, GpuOptions, Kernel, Kernels, Network, Objective, Random, Tuning,
};
use ssafl::wgpu::util::{BufferInitDescriptor, DeviceExt};
use ssafl::wgpu::{self, BufferUsages as Usage};

const SIDE: usize = 128;
const BATCH: usize = 32;
const STEPS: u64 = 60;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let instance = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    let instance = wgpu::Instance::new(instance);
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let options = GpuOptions { tuning: Tuning::Quick, ..GpuOptions::default() };
    let wanted = options.device_descriptor(&adapter);
    let (device, queue) = pollster::block_on(adapter.request_device(&wanted))?;
    let kernels = Kernels::with_options(&adapter, &device, &queue, options)?;
    let buffer = |floats: &[f32], usage| {
        let contents = bytemuck::cast_slice(floats);
        device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
    };
    let storage =
        |floats: &[f32]| buffer(floats, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
    let encoded = |kernel: &Kernel| {
        let mut encoder = device.create_command_encoder(&Default::default());
        kernel.encode(&mut encoder.begin_compute_pass(&Default::default()));
        encoder
    };

    // Sample n has class n % 4, and stripes whose width depends on the class.
    let (network, mut random) = (Network::mobilenet(Backbone::Small, [SIDE; 2], 4), Random::new(0));
    let stripes = |at: usize| (at >> (1 + at / SIDE / SIDE % 4) & 1) as f32 + random.unit();
    let x = storage(&Vec::from_iter((0..BATCH * SIDE * SIDE).map(stripes)));
    let y = storage(&Vec::from_iter((0..BATCH * 4).map(|at| f32::from(at % 4 == at / 4 % 4))));
    let w = storage(&network.layout().pack(&network.layout().initial(&random))?);
    let [adam, seeds, output] = [4, BATCH, BATCH * 4].map(|len| storage(&vec![0.0; len]));

    let train = network.training(Objective::CrossEntropy)?;
    let (input, targets) = (train.input.bind(x.slice(..)), train.targets.bind(y.slice(..)));
    let (weights, step) = (train.weights.bind(w.slice(..)), train.step.bind(adam.slice(..)));
    let dropout = train.seeds.ok_or("no dropout")?.bind(seeds.slice(..));
    let training =
        kernels.compile(&train.graph, BATCH, &[input, targets, weights, step, dropout])?;
    let mut run = |steps: RangeInclusive<u64>| {
        for step in steps {
            queue.write_buffer(&adam, 0, bytemuck::bytes_of(&AdamStep::new(step, 1e-3, 0.0, 1.0)));
            let drawn = [0; BATCH].map(|_| random.bits() as u32);
            queue.write_buffer(&seeds, 0, bytemuck::cast_slice(&drawn));
            queue.submit([encoded(&training).finish()]);
        }
        device.poll(wgpu::PollType::wait_indefinitely()).map(|_| Instant::now())
    };
    // Some drivers compile a shader only when it first runs.
    let (began, ended) = (run(1..=1)?, run(2..=1 + STEPS)?);
    let rate = (STEPS * BATCH as u64) as f64 / (ended - began).as_secs_f64();
    let (name, dispatches) = (adapter.get_info().name, training.dispatches());
    println!("{name}: {dispatches} dispatches, {rate:.0} samples/s");

    let infer = network.inference(Objective::CrossEntropy)?;
    let (input, weights) = (infer.input.bind(x.slice(..)), infer.weights.bind(w.slice(..)));
    let operands = [input, weights, infer.output.bind(output.slice(..))];
    let mut encoder = encoded(&kernels.compile(&infer.graph, BATCH, &operands)?);
    let staging = buffer(&[0.0; BATCH * 4], Usage::MAP_READ | Usage::COPY_DST);
    encoder.copy_buffer_to_buffer(&output, 0, &staging, 0, None);
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let rows: Vec<[f32; 4]> = bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?);
    let right = rows.iter().enumerate().filter(|(n, row)| row[n % 4] > 0.5).count();
    println!("{right} of {BATCH} training samples are named rightly");
    if right == BATCH { Ok(()) } else { Err("the network did not learn".into()) }
}
