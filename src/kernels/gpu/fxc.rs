//! Keeps the shaders that FXC has compiled. Windows ships no other compiler, FXC takes most of a
//! second for each shader, and wgpu has no pipeline cache for Direct3D 12.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use wgpu::naga::back::hlsl;
use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};
use wgpu::naga::{self, AddressSpace, StorageAccess};
use windows::Win32::Graphics::Direct3D::Fxc::{D3DCOMPILE_ENABLE_STRICTNESS, D3DCompile};
use windows::core::{PCSTR, s};

use super::errors::catching;

/// What `create` makes of the cached shader, which is compiled first if it is missing or damaged.
/// None leaves the shader to wgpu: on another back end, with DXC, or to report FXC's error.
pub fn cached<T>(
    device: &wgpu::Device,
    folder: &Path,
    module: &naga::Module,
    entry: &str,
    create: impl Fn(&wgpu::ShaderModule, Option<&wgpu::PipelineLayout>) -> T,
) -> Option<T> {
    if device.adapter_info().backend != wgpu::Backend::Dx12
        || !device.features().contains(wgpu::Features::PASSTHROUGH_SHADERS)
    {
        return None;
    }
    let (source, function, entries) = translate(module, entry)?;
    let checksum =
        |code: &[u8]| BuildHasherDefault::<DefaultHasher>::new().hash_one((&source, code));
    let path = folder.join(format!("fxc/{:016x}", checksum(&[])));
    let whole = |file: Vec<u8>| {
        let (code, sum) = file.split_last_chunk()?;
        (checksum(code).to_le_bytes() == *sum).then(|| code.to_vec())
    };
    let code = std::fs::read(&path).ok().and_then(whole).or_else(|| {
        let code = compile(&source, &function)?;
        // Without a cache the next run only compiles again.
        let _ = std::fs::create_dir_all(folder.join("fxc"));
        let _ = std::fs::write(&path, [&code[..], &checksum(&code).to_le_bytes()].concat());
        Some(code)
    })?;
    let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
        entry_points: vec![wgpu::PassthroughShaderEntryPoint {
            name: entry.into(),
            workgroup_size: (1, 1, 1),
        }]
        .into(),
        dxil: Some(code.into()),
        ..Default::default()
    };
    let created = catching(device, || {
        let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
        let layout = wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&group)],
            ..Default::default()
        };
        // SAFETY: the code is FXC's output for this module, with the registers of this layout.
        let module = unsafe { device.create_shader_module_passthrough(descriptor) };
        create(&module, Some(&device.create_pipeline_layout(&layout)))
    });
    created.ok()
}

/// The HLSL, its entry function and the layout of its buffers.
fn translate(
    module: &naga::Module,
    entry: &str,
) -> Option<(String, String, Vec<wgpu::BindGroupLayoutEntry>)> {
    let info =
        Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(module).ok()?;
    let stage = naga::ShaderStage::Compute;
    let (module, info) = naga::back::pipeline_constants::process_overrides(
        module,
        &info,
        Some((stage, entry)),
        &Default::default(),
    )
    .ok()?;
    let used =
        module.global_variables.iter().filter(|it| !info.get_entry_point(0)[it.0].is_empty());
    let mut buffers: Vec<_> = used.filter_map(|(_, it)| Some((it.binding?, it.space))).collect();
    buffers.sort_by_key(|it| it.0);
    let mut options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V5_1,
        zero_initialize_workgroup_memory: false,
        fake_missing_bindings: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let mut entries: Vec<wgpu::BindGroupLayoutEntry> = Vec::new();
    for (at, space) in buffers {
        let kind = match space {
            AddressSpace::Storage { access } => wgpu::BufferBindingType::Storage {
                read_only: !access.contains(StorageAccess::STORE),
            },
            _ => wgpu::BufferBindingType::Uniform,
        };
        let ty = wgpu::BindingType::Buffer {
            ty: kind,
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        // wgpu-hal 31 numbers the registers of each kind from 0, in the order of the bindings.
        let register = entries.iter().filter(|earlier| earlier.ty == ty).count() as u32;
        options.binding_map.insert(at, hlsl::BindTarget { register, ..Default::default() });
        entries.push(wgpu::BindGroupLayoutEntry {
            binding: at.binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        });
    }
    let (mut source, pipeline) = (String::new(), Default::default());
    let written = hlsl::Writer::new(&mut source, &options, &pipeline).write(&module, &info, None);
    Some((source, written.ok()?.entry_point_names.pop()?.ok()?, entries))
}

fn compile(source: &str, function: &str) -> Option<Vec<u8>> {
    let (function, mut blob) = (std::ffi::CString::new(function).ok()?, None);
    let (text, entry) = (source.as_ptr().cast(), PCSTR(function.as_ptr().cast()));
    // SAFETY: the strings outlive the call, and the blob owns the bytes until they are copied.
    unsafe {
        let flags = D3DCOMPILE_ENABLE_STRICTNESS;
        D3DCompile(
            text,
            source.len(),
            None,
            None,
            None,
            entry,
            s!("cs_5_1"),
            flags,
            0,
            &mut blob,
            None,
        )
        .ok()?;
        let blob = blob?;
        Some(
            std::slice::from_raw_parts(blob.GetBufferPointer().cast(), blob.GetBufferSize())
                .to_vec(),
        )
    }
}
