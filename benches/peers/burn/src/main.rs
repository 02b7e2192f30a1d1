//! Burn's speed on Vulkan, with fusion and autotune, on the network of `ssafl bench model` in f32.
//! Prints JSON lines.

mod network;

use std::time::Instant;

use burn::module::Module;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::decay::WeightDecayConfig;
use burn::optim::{AdamConfig, GradientsParams};
use burn::tensor::activation::softmax;
use burn::tensor::{Device, DeviceKind, Distribution, Int, Tensor};
use clap::Parser;
use network::{CLASSES, Network};

const WINDOWS: usize = 5;

#[derive(Parser)]
struct Args {
    #[arg(value_parser = ["train", "infer"])]
    task: String,
    #[arg(long, default_value = "small", value_parser = ["small", "large"])]
    backbone: String,
    #[arg(long, default_value = "128x128", value_delimiter = 'x')]
    shape: Vec<usize>,
    #[arg(long, default_value_t = 32)]
    batch: usize,
    #[arg(long, default_value = "f32", value_parser = ["f32"])]
    precision: String,
    #[arg(long, default_value_t = 3.0)]
    seconds: f64,
}

/// Steps a second: the median of several windows, after compiling and tuning.
fn per_second(device: &Device, seconds: f64, mut step: impl FnMut()) -> f64 {
    let mut window = |count: usize| {
        let start = Instant::now();
        (0..count).for_each(|_| step());
        device.sync().expect("the device works");
        count as f64 / start.elapsed().as_secs_f64()
    };
    window(3);
    let count = (window(1) * seconds / WINDOWS as f64).ceil() as usize;
    let mut rates: Vec<_> = (0..WINDOWS).map(|_| window(count.max(1))).collect();
    rates.sort_by(f64::total_cmp);
    rates[WINDOWS / 2]
}

fn main() {
    let Args { task, backbone, shape, batch, seconds, .. } = Args::parse();
    let device = Device::vulkan(DeviceKind::DefaultDevice);
    let device = if task == "train" { device.autodiff() } else { device };
    let model = Network::new(backbone == "large", &device);
    let pictures = Tensor::random([batch, 1, shape[0], shape[1]], Distribution::Default, &device);
    let rate = if task == "train" {
        let labels = Tensor::<1, Int>::arange(0..batch as i64, &device) % CLASSES as i64;
        let loss = CrossEntropyLossConfig::new().init(&device);
        let mut adam = AdamConfig::new().with_weight_decay(Some(WeightDecayConfig::new(5e-5))).init();
        let mut learning = Some(model);
        per_second(&device, seconds, || {
            let model = learning.take().expect("each step puts it back");
            let gradients = loss.forward(model.forward(pictures.clone()), labels.clone()).backward();
            let gradients = GradientsParams::from_grads(gradients, &model);
            learning = Some(adam.step(1e-4, model, gradients));
        })
    } else {
        let model = model.valid();
        // Burn drops work whose result nobody keeps.
        per_second(&device, seconds, || drop(softmax(model.forward(pictures.clone()), 1).into_data()))
    };
    println!(r#"{{"peer": "Burn 0.22.1", "{task}_per_s": {}}}"#, rate * batch as f64);
}
