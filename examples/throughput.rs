//! The throughput of a few convolutions, by the host's clock: `throughput [BATCH]`.
//! `ssafl bench kernels` times them all.

mod support;

use std::time::Instant;

use ssafl::kernels::{Activation, Convolution, Filter, Kernels};
use support::{Own, Result, wave};

fn main() -> std::process::ExitCode {
    support::on_own_device(|own| {
        let word = std::env::args().nth(1).unwrap_or("32".into());
        let batch =
            word.parse().ok().filter(|it| (1..=400).contains(it)).ok_or("BATCH is 1 to 400")?;
        println!("{:>9} {:>8} {:>8}  input, filter", "µs", "GB/s", "GFLOP/s");
        for (input, filter) in [
            ([batch, 64, 64, 16], Filter::Depthwise { size: 3, stride: 2 }),
            ([batch, 32, 32, 16], Filter::Pointwise { outputs: 72 }),
            ([batch, 8, 8, 240], Filter::Depthwise { size: 5, stride: 1 }),
            ([batch, 4, 4, 576], Filter::Pointwise { outputs: 96 }),
        ] {
            measure(
                own,
                Convolution { input, filter, bias: false, activation: Activation::HardSwish },
            )?;
        }
        Ok(())
    })
}

fn measure(own: &Own, layer: Convolution) -> Result {
    const REPEATS: usize = 50;
    let [samples, height, width, inputs] = layer.input;
    let (stride, terms, channels) = match layer.filter {
        Filter::Depthwise { size, stride } => (stride, size * size, inputs),
        Filter::Pointwise { outputs } => (1, inputs, outputs),
    };
    let outputs = samples * height.div_ceil(stride) * width.div_ceil(stride) * channels;
    let lens = [layer.input.iter().product(), terms * channels, outputs];
    let [input, weights, output] = lens.map(|len| own.buffer(&wave(len)));
    let kernels = Kernels::new(&own.device);
    let kernel =
        kernels.convolution(&layer, input.slice(..), weights.slice(..), output.slice(..))?;
    own.run([&kernel])?;
    let began = Instant::now();
    own.run([&kernel; REPEATS])?;
    let micros = 1e6 * began.elapsed().as_secs_f64() / REPEATS as f64;
    let [gbps, gflops] =
        [4 * lens.iter().sum::<usize>(), 2 * terms * outputs].map(|it| it as f64 / micros / 1e3);
    println!("{micros:9.1} {gbps:8.1} {gflops:8.1}  {:?}, {:?}", layer.input, layer.filter);
    if own.read(&output)? == wave(outputs) {
        Err("the kernel wrote nothing".into())
    } else {
        Ok(())
    }
}
