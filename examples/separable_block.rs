//! A depthwise-separable block on this program's own wgpu device, checked against plain loops.

mod support;

use ssafl::kernels::{Activation, Convolution, Filter, Kernels};
use support::{Own, Result, wave};

const SIDE: usize = 32;
const INPUTS: usize = 16;
const OUTPUTS: usize = 24;

fn main() -> std::process::ExitCode {
    support::on_own_device(compare)
}

fn compare(own: &Own) -> Result {
    let [picture, taps, mixes] = [SIDE * SIDE * INPUTS, 9 * INPUTS, INPUTS * OUTPUTS].map(wave);
    let zeros = vec![0.0; SIDE * SIDE * OUTPUTS];
    let [input, first_weights, second_weights, between, output] =
        [&picture, &taps, &mixes, &zeros, &zeros].map(|values| own.buffer(values));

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
    let kernels = Kernels::new(&own.device);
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

    own.run(&block)?;
    let found = own.read(&output)?;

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
    println!("{agreeing} of {} outputs agree with the CPU", found.len());
    if agreeing == found.len() { Ok(()) } else { Err("the outputs differ".into()) }
}
