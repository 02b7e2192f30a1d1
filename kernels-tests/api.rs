//! The public kernels, on a caller's own device and buffers.

use ssafl::kernels::{Activation, Convolution, Filter, KernelError, Kernels};
use ssafl::wgpu::util::DeviceExt;
use ssafl::wgpu::{self, BufferUsages};

const LAYER: Convolution = Convolution {
    input: [1, 2, 1, 4],
    filter: Filter::Depthwise { size: 3, stride: 1 },
    bias: true,
    activation: Activation::Relu,
};

#[test]
fn a_kernel_works_at_offsets_and_refuses_what_it_cannot_do() {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let buffer = |values: &[f32], usage| {
        let contents = bytemuck::cast_slice(values);
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage,
        })
    };
    let mut values = [9.0; 128];
    (0..8).for_each(|at| values[at] = at as f32);
    values[64..100].fill(1.0);
    values[100..104].fill(-7.0);
    let both = buffer(&values, BufferUsages::STORAGE);
    let output = buffer(&[9.0; 80], BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let staging = buffer(&[0.0; 80], BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let kernels = Kernels::new(&device);
    let prepare =
        |layer, output| kernels.convolution(&layer, both.slice(..32), both.slice(256..), output);

    let mut encoder = device.create_command_encoder(&Default::default());
    prepare(LAYER, output.slice(256..))
        .unwrap()
        .encode(&mut encoder.begin_compute_pass(&Default::default()));
    encoder.copy_buffer_to_buffer(&output, 0, &staging, 0, None);
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., Result::unwrap);
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    let found: Vec<f32> = bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).unwrap());
    assert_eq!(found[63..73], [9.0, 0.0, 0.0, 1.0, 3.0, 0.0, 0.0, 1.0, 3.0, 9.0]);

    for layer in [
        Convolution { input: [1, 2, 1, 3], ..LAYER },
        Convolution { input: [0, 2, 1, 4], ..LAYER },
        Convolution { input: [usize::MAX, 2, 1, 4], ..LAYER },
        Convolution { filter: Filter::Depthwise { size: 7, stride: 1 }, ..LAYER },
    ] {
        assert!(matches!(prepare(layer, output.slice(..)), Err(KernelError::Shape(_))));
    }
    for slice in [output.slice(..16), output.slice(16..), both.slice(..), staging.slice(..)] {
        assert!(matches!(prepare(LAYER, slice), Err(KernelError::Buffer { role: "output", .. })));
    }
}
