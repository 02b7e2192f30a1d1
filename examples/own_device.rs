//! Trains a two-layer classifier from single kernels, on this program's own device and buffers.
//! Both layers' weights lie in one buffer, at offsets, so Adam is one dispatch.

mod support;

use ssafl::kernels::Activation::{HardSwish, Identity};
use ssafl::kernels::{Adam, AdamStep, Backward, Convolution, Filter, Kernels, Loss};
use ssafl::wgpu::Buffer;
use support::{Own, Result, wave};

const SAMPLES: usize = 256;
const INPUTS: usize = 4;
const HIDDEN: usize = 64;
const CLASSES: usize = 4;
/// Floats of the first layer, which end at a multiple of 256 bytes, and of both.
const FIRST: usize = (INPUTS + 1) * HIDDEN;
const BOTH: usize = FIRST + (HIDDEN + 1) * CLASSES;

fn main() -> std::process::ExitCode {
    support::on_own_device(train)
}

fn linear(inputs: usize, outputs: usize) -> Convolution {
    let filter = Filter::Pointwise { outputs };
    Convolution { input: [SAMPLES, 1, 1, inputs], filter, bias: true, activation: Identity }
}

fn train(own: &Own) -> Result {
    // No straight line parts these classes.
    let points = wave(SAMPLES * INPUTS);
    let class = |x: &[f32]| usize::from(x[0] * x[1] > 0.0) + 2 * usize::from(x[2] > x[3]);
    let one_hot = |x| (0..CLASSES).map(move |at| f32::from(at == class(x)));
    let targets = own.buffer(&points.chunks(INPUTS).flat_map(one_hot).collect::<Vec<_>>());
    let (points, weights) = (own.buffer(&points), own.buffer(&wave(BOTH)));
    let zeros = |len| own.buffer(&vec![0.0; len]);
    let [z, hidden, d_hidden, d_z] = [SAMPLES * HIDDEN; 4].map(zeros);
    let [logits, d_logits, losses, d_points] = [SAMPLES * 4; 4].map(zeros);
    let [gradients, first_moments, second_moments, step] = [BOTH, BOTH, BOTH, 4].map(zeros);

    let (kernels, layers) =
        (Kernels::new(&own.device), [linear(INPUTS, HIDDEN), linear(HIDDEN, CLASSES)]);
    let starts = [0, 4 * FIRST as u64];
    let scratch = kernels.scratch_bytes(&layers[0])?.max(kernels.scratch_bytes(&layers[1])?);
    let scratch = zeros(scratch as usize / 4);
    let forward = |layer: usize, input: &Buffer, output: &Buffer| {
        let weights = weights.slice(starts[layer]..);
        kernels.convolution(&layers[layer], input.slice(..), weights, output.slice(..))
    };
    let backward = |layer: usize, input: &Buffer, d_output: &Buffer, d_input: &Buffer| {
        let buffers = Backward {
            input: input.slice(..),
            weights: weights.slice(starts[layer]..),
            output_gradient: d_output.slice(..),
            input_gradient: d_input.slice(..),
            weight_gradient: gradients.slice(starts[layer]..),
            scratch: scratch.slice(..),
        };
        kernels.convolution_backward(&layers[layer], buffers)
    };
    let loss = Loss {
        samples: SAMPLES,
        input: logits.slice(..),
        targets: targets.slice(..),
        losses: losses.slice(..),
        gradient: d_logits.slice(..),
    };
    let adam = Adam {
        len: BOTH,
        step: step.slice(..),
        gradients: gradients.slice(..),
        weights: weights.slice(..),
        moments: [first_moments.slice(..), second_moments.slice(..)],
        target: None,
    };
    let wide = SAMPLES * HIDDEN;
    let training_step = [
        forward(0, &points, &z)?,
        kernels.activation(HardSwish, wide, z.slice(..), hidden.slice(..))?,
        forward(1, &hidden, &logits)?,
        kernels.cross_entropy(CLASSES, loss)?,
        backward(1, &hidden, &d_logits, &d_hidden)?,
        kernels.activation_backward(
            HardSwish,
            wide,
            z.slice(..),
            d_hidden.slice(..),
            d_z.slice(..),
        )?,
        backward(0, &points, &d_z, &d_points)?,
        kernels.adam(adam)?,
    ];

    let mut mean = f32::NAN;
    for count in 1..=301 {
        own.queue.write_buffer(&step, 0, bytemuck::bytes_of(&AdamStep::new(count, 0.03, 0.0, 1.0)));
        own.run(&training_step)?;
        if count % 50 == 1 {
            mean = own.read(&losses)?.iter().step_by(4).sum::<f32>() / SAMPLES as f32;
            println!("step {count:3}: loss {mean:.3}");
        }
    }
    if mean < 0.2 { Ok(()) } else { Err("the classifier did not learn".into()) }
}
