//! Adam and the target network's moving average in one dispatch, against a pass for each.

mod support;

use std::time::Instant;

use ssafl::kernels::{Adam, AdamStep, Kernels};
use support::{Own, Result, wave};

/// About MobileNetV3-Large's parameters.
const LEN: usize = 1 << 22;
const TAU: f64 = 0.99;
const STEPS: usize = 20;

fn main() -> std::process::ExitCode {
    support::on_own_device(|own| {
        let (fused, apart) = (measure(own, true)?, measure(own, false)?);
        println!("fused     {:.3} ms a step", fused.0);
        println!("separate  {:.3} ms a step, {:.2}x as long", apart.0, apart.0 / fused.0);
        let agree = fused.1.iter().zip(apart.1).all(|(a, b)| (a - b).abs() < 1e-5);
        if agree { Ok(()) } else { Err("the two target networks differ".into()) }
    })
}

/// Milliseconds a step, and the target network afterwards.
fn measure(own: &Own, fused: bool) -> Result<(f64, Vec<f32>)> {
    let (kernels, start, zeros) = (Kernels::new(&own.device), wave(LEN), vec![0.0; LEN]);
    let [gradients, weights, target, first, second] =
        [&start, &start, &start, &zeros, &zeros].map(|values| own.buffer(values));
    let step = own.buffer(bytemuck::cast_slice(&[AdamStep::new(1, 1e-3, 5e-5, TAU)]));
    let mut passes = vec![kernels.adam(Adam {
        len: LEN,
        step: step.slice(..),
        gradients: gradients.slice(..),
        weights: weights.slice(..),
        moments: [first.slice(..), second.slice(..)],
        target: fused.then(|| target.slice(..)),
    })?];
    if !fused {
        let tau = own.buffer(&[TAU as f32]);
        passes.push(kernels.mix(LEN, tau.slice(..), weights.slice(..), target.slice(..))?);
    }
    let time = |_| {
        let began = Instant::now();
        own.run((0..STEPS).flat_map(|_| &passes))?;
        Ok(1e3 * began.elapsed().as_secs_f64() / STEPS as f64)
    };
    let mut times = (0..5).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok((times[2], own.read(&target)?))
}
