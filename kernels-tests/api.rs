//! The public kernels, on a caller's own device and buffers.

#[path = "../examples/support/mod.rs"]
#[allow(dead_code)]
pub mod support;

use std::sync::LazyLock;

use approx::assert_relative_eq;
use ssafl::kernels::*;
use ssafl::wgpu::{self, Buffer, BufferSlice};
use support::{Own, wave};

pub static OWN: LazyLock<Own> = LazyLock::new(|| {
    // Some drivers crash when devices are created in parallel.
    LazyLock::force(&crate::GPUS);
    Own::open().unwrap()
});

/// For the caller's device, in each family.
pub static KERNELS: LazyLock<[Kernels; 2]> = LazyLock::new(|| {
    crate::FAMILIES.map(|family| {
        let options = GpuOptions { family, ..GpuOptions::default() };
        Kernels::with_options(&OWN.adapter, &OWN.device, &OWN.queue, options).unwrap()
    })
});

/// Floats of 9 before and after an operand.
const GUARD: usize = 64;

struct Guarded(Buffer);

impl Guarded {
    fn new(values: &[f32]) -> Self {
        Self(OWN.buffer(&[&[9.0; GUARD], values, &[9.0; GUARD]].concat()))
    }

    fn blank(len: usize) -> Self {
        Self::new(&vec![f32::NAN; len])
    }

    fn at(&self) -> BufferSlice<'_> {
        self.0.slice(4 * GUARD as u64..)
    }

    fn read(&self) -> Vec<f32> {
        let all = OWN.read(&self.0).unwrap();
        let end = all.len() - GUARD;
        assert_eq!([&all[..GUARD], &all[end..]].concat(), [9.0; 2 * GUARD]);
        all[GUARD..end].to_vec()
    }
}

fn run(kernel: Result<Kernel, KernelError>) {
    OWN.run([&kernel.unwrap()]).unwrap();
}

const LAYER: Convolution = Convolution {
    input: [1, 2, 1, 4],
    filter: Filter::Depthwise { size: 3, stride: 1 },
    bias: true,
    activation: Activation::Relu,
};

#[test]
fn a_convolution_works_at_offsets() {
    for kernels in &*KERNELS {
        let input = Guarded::new(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let (weights, output) =
            (Guarded::new(&[&[1.0; 36][..], &[-7.0; 4]].concat()), Guarded::blank(8));
        run(kernels.convolution(&LAYER, input.at(), weights.at(), output.at()));
        assert_eq!(output.read(), [0.0, 0.0, 1.0, 3.0, 0.0, 0.0, 1.0, 3.0]);
    }
}

/// A convolution is linear in its input and in its weights, so a step along either changes the
/// output, weighted by its gradient, by just what the backward pass says.
#[test]
fn backward_is_the_transpose_of_forward() {
    for kernels in &*KERNELS {
        let dot =
            |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a * b)).sum::<f64>();
        for (filter, bias, weights, outputs) in [
            (Filter::Depthwise { size: 5, stride: 2 }, false, 25 * 8, 3 * 6 * 5 * 8),
            (Filter::Pointwise { outputs: 12 }, true, 9 * 12, 3 * 11 * 9 * 12),
        ] {
            let layer = Convolution {
                input: [3, 11, 9, 8],
                filter,
                bias,
                activation: Activation::Identity,
            };
            let inputs = 3 * 11 * 9 * 8;
            let [x, w, dy] = [inputs, weights, outputs].map(|len| wave(2 * len).split_off(len));
            let weighted = |x: &[f32], w: &[f32]| {
                let (x, w, y) = (Guarded::new(x), Guarded::new(w), Guarded::blank(outputs));
                run(kernels.convolution(&layer, x.at(), w.at(), y.at()));
                dot(&y.read(), &dy)
            };
            let scratch = kernels.scratch_bytes(&layer).unwrap() as usize / 4;
            let [dx, dw, scratch] = [inputs, weights, scratch].map(Guarded::blank);
            let given = [&x, &w, &dy].map(|values| Guarded::new(values));
            let buffers = Backward {
                input: given[0].at(),
                weights: given[1].at(),
                output_gradient: given[2].at(),
                input_gradient: dx.at(),
                weight_gradient: dw.at(),
                scratch: scratch.at(),
            };
            run(kernels.convolution_backward(&layer, buffers));
            scratch.read();
            let (other_x, other_w) = (wave(inputs), wave(weights));
            let by_input = weighted(&other_x, &w) - weighted(&vec![0.0; inputs], &w);
            assert_relative_eq!(dot(&dx.read(), &other_x), by_input, max_relative = 1e-4);
            assert_relative_eq!(
                dot(&dw.read(), &other_w),
                weighted(&x, &other_w),
                max_relative = 1e-4
            );
        }
    }
}

#[test]
fn hard_swish_forward_and_backward() {
    for kernels in &*KERNELS {
        let (x, dy) =
            (Guarded::new(&[-4.0, -1.5, 1.5, 4.0].repeat(999)), Guarded::new(&[2.0; 3996]));
        let [y, dx] = [3996; 2].map(Guarded::blank);
        run(kernels.activation(Activation::HardSwish, 3996, x.at(), y.at()));
        run(kernels.activation_backward(Activation::HardSwish, 3996, x.at(), dy.at(), dx.at()));
        assert_relative_eq!(
            y.read()[..],
            [0.0, -0.375, 1.125, 4.0].repeat(999)[..],
            epsilon = 1e-6
        );
        assert_relative_eq!(dx.read()[..], [0.0, 0.0, 2.0, 2.0].repeat(999)[..], epsilon = 1e-6);
    }
}

#[test]
fn the_losses() {
    for kernels in &*KERNELS {
        let input = Guarded::new(&[1.0, 1.0, 7.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        let targets = Guarded::new(&[1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
        let [losses, gradient] = [8; 2].map(Guarded::blank);
        let loss = Loss {
            samples: 2,
            input: input.at(),
            targets: targets.at(),
            losses: losses.at(),
            gradient: gradient.at(),
        };
        run(kernels.cross_entropy(2, loss));
        assert_relative_eq!(losses.read()[4], 2_f32.ln(), epsilon = 1e-6);
        assert_relative_eq!(
            gradient.read()[..],
            [-0.25, 0.25, 0.0, 0.0, 0.25, -0.25, 0.0, 0.0][..],
            epsilon = 1e-6
        );
        run(kernels.mse(2, loss));
        assert_eq!(losses.read(), [0.5, 1.0, 0.0, 0.0, 0.5, 1.0, 0.0, 0.0]);
        assert_eq!(gradient.read(), [0.0, 0.5, 0.0, 0.0, 0.0, -0.5, 0.0, 0.0]);
        run(kernels.crossed_mse(4, loss));
        assert_eq!(losses.read(), [50.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
        assert_eq!(gradient.read(), [1.0, 0.0, 7.0, 0.0, -1.0, 0.0, 0.0, 0.0]);
    }
}

#[test]
fn adam_with_its_moments_in_one_buffer_and_then_a_mix() {
    for kernels in &*KERNELS {
        let step = Guarded::new(bytemuck::cast_slice(&[AdamStep::new(1, 0.5, 0.0, 0.75)]));
        let (gradients, moments) = (Guarded::new(&[3.0, -2.0, 1.0, -1.0]), OWN.buffer(&[0.0; 128]));
        let [weights, target] = [[1.0; 4]; 2].map(|values| Guarded::new(&values));
        let adam = Adam {
            len: 4,
            step: step.at(),
            gradients: gradients.at(),
            weights: weights.at(),
            moments: [moments.slice(..), moments.slice(256..)],
            target: Some(target.at()),
        };
        run(kernels.adam(adam));
        assert_relative_eq!(weights.read()[..], [0.5, 1.5, 0.5, 1.5][..], epsilon = 1e-5);
        assert_relative_eq!(target.read()[..], [0.875, 1.125, 0.875, 1.125][..], epsilon = 1e-5);
        let alpha = Guarded::new(&[0.9]);
        run(kernels.mix(4, alpha.at(), gradients.at(), weights.at()));
        assert_relative_eq!(weights.read()[..], [0.75, 1.15, 0.55, 1.25][..], epsilon = 1e-5);
        let overlapping =
            Kernels::new(&OWN.device).adam(Adam { moments: [moments.slice(..); 2], ..adam });
        assert!(matches!(overlapping, Err(KernelError::Buffer { role: "second moments", .. })));
    }
}

#[test]
fn wrong_shapes_and_buffers_are_typed_errors() {
    let (kernels, both, output) =
        (Kernels::new(&OWN.device), OWN.buffer(&[0.0; 128]), OWN.buffer(&[0.0; 80]));
    let prepare =
        |layer, output| kernels.convolution(&layer, both.slice(..32), both.slice(256..), output);
    let all = output.slice(..);
    for refused in [
        prepare(Convolution { input: [1, 2, 1, 3], ..LAYER }, all),
        prepare(Convolution { input: [0, 2, 1, 4], ..LAYER }, all),
        prepare(Convolution { input: [usize::MAX, 2, 1, 4], ..LAYER }, all),
        prepare(Convolution { filter: Filter::Depthwise { size: 7, stride: 1 }, ..LAYER }, all),
        kernels.activation(Activation::Relu, 6, both.slice(..), all),
        kernels.mix(0, both.slice(..), both.slice(..), all),
    ] {
        assert!(matches!(refused, Err(KernelError::Shape(_))));
    }
    assert!(matches!(kernels.scratch_bytes(&LAYER), Err(KernelError::Shape(_))));
    let descriptor = wgpu::BufferDescriptor {
        label: None,
        size: 32,
        usage: wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    };
    let unbindable = OWN.device.create_buffer(&descriptor);
    for slice in [output.slice(..16), output.slice(16..), both.slice(..), unbindable.slice(..)] {
        assert!(matches!(prepare(LAYER, slice), Err(KernelError::Buffer { role: "output", .. })));
    }
}
