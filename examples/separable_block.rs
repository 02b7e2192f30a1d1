//! A depthwise-separable block on this program's own wgpu device, checked against plain loops.

use std::error::Error;

use ssafl::kernels::{Activation, Convolution, Filter, Kernels};
use ssafl::wgpu::util::{BufferInitDescriptor, DeviceExt};
use ssafl::wgpu::{self, BufferUsages};

const SIDE: usize = 32;
const INPUTS: usize = 16;
const OUTPUTS: usize = 24;

fn main() -> Result<(), Box<dyn Error>> {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))
        .map_err(|_| "no graphics adapter: install your GPU's driver, or Mesa's lavapipe")?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let buffer = |values: &[f32], usage| {
        let contents = bytemuck::cast_slice(values);
        device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
    };

    let wave = |len: usize| (0..len).map(|at| (at as f32 * 0.7).sin()).collect::<Vec<_>>();
    let (picture, taps, mixes) =
        (wave(SIDE * SIDE * INPUTS), wave(9 * INPUTS), wave(INPUTS * OUTPUTS));
    let zeros = vec![0.0; SIDE * SIDE * OUTPUTS];
    let [input, first_weights, second_weights, between, output] =
        [&picture, &taps, &mixes, &zeros, &zeros]
            .map(|values| buffer(values, BufferUsages::STORAGE | BufferUsages::COPY_SRC));

    let depthwise = Convolution {
        input: [1, SIDE, SIDE, INPUTS],
        filter: Filter::Depthwise { size: 3, stride: 1 },
        bias: false,
        activation: Activation::HardSwish,
    };
    let pointwise = Convolution {
        filter: Filter::Pointwise { outputs: OUTPUTS },
        activation: Activation::Identity,
        ..depthwise
    };
    let kernels = Kernels::new(&device);
    let block = [
        kernels.convolution(
            &depthwise,
            input.slice(..),
            first_weights.slice(..),
            between.slice(..),
        )?,
        kernels.convolution(
            &pointwise,
            between.slice(..),
            second_weights.slice(..),
            output.slice(..),
        )?,
    ];

    let staging = buffer(&zeros, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    block.iter().for_each(|kernel| kernel.encode(&mut pass));
    drop(pass);
    encoder.copy_buffer_to_buffer(&output, 0, &staging, 0, None);
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let found: Vec<f32> = bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?);

    let filtered = |pixel: usize, channel: usize| {
        let tap = |tap: usize| {
            let (y, x) = (
                (pixel / SIDE + tap / 3).wrapping_sub(1),
                (pixel % SIDE + tap % 3).wrapping_sub(1),
            );
            let inside = y < SIDE && x < SIDE;
            if inside {
                picture[(y * SIDE + x) * INPUTS + channel] * taps[tap * INPUTS + channel]
            } else {
                0.0
            }
        };
        let z: f32 = (0..9).map(tap).sum();
        z * (z / 6.0 + 0.5).clamp(0.0, 1.0)
    };
    let expected = |at: usize| {
        (0..INPUTS)
            .map(|k| filtered(at / OUTPUTS, k) * mixes[k * OUTPUTS + at % OUTPUTS])
            .sum::<f32>()
    };
    let agreeing =
        found.iter().enumerate().filter(|&(at, value)| (value - expected(at)).abs() < 1e-4).count();
    println!(
        "{}: {agreeing} of {} outputs agree with the CPU",
        adapter.get_info().name,
        found.len()
    );
    if agreeing == found.len() { Ok(()) } else { Err("the outputs differ".into()) }
}
