//! Compiles shaders, and binds dispatches by the names in naga's reflection, so that no struct or
//! binding number is written a second time in Rust.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use wgpu::naga;

use super::dispatch::{Cost, Dispatch, Resource};
use super::shader::Shader;
use crate::kernels::graph::DeviceError;

/// Bytes between two dispatches' parameters: the largest alignment that a device may ask for.
const PARAMS_STRIDE: usize = 256;

struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    bindings: HashMap<String, u32>,
    /// The word of each scalar in the uniform `p`, by its dotted path.
    params: HashMap<String, usize>,
}

/// A dispatch ready to encode.
#[derive(Clone, Debug)]
pub struct Bound {
    pub op: usize,
    pub cost: Cost,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    groups: [u32; 3],
}

impl Bound {
    pub fn encode(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(self.groups[0], self.groups[1], self.groups[2]);
    }
}

pub struct Pipelines {
    device: wgpu::Device,
    compiled: Mutex<HashMap<Shader, Arc<Pipeline>>>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        Self { device: device.clone(), compiled: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        self.compiled.lock().expect("no holder panics").len()
    }

    pub fn bind<'b>(
        &self,
        dispatches: &[Dispatch],
        buffer_of: impl Fn(Resource) -> wgpu::BufferBinding<'b>,
    ) -> Result<Vec<Bound>, DeviceError> {
        let pipelines = self.compile_all(dispatches);
        let mut words = vec![0u32; dispatches.len() * PARAMS_STRIDE / 4];
        for ((dispatch, pipeline), words) in
            dispatches.iter().zip(&pipelines).zip(words.chunks_mut(PARAMS_STRIDE / 4))
        {
            dispatch.params.iter().for_each(|&(name, value)| words[pipeline.params[name]] = value);
        }
        let params = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("parameters"),
            size: 4 * words.len() as u64,
            usage: wgpu::BufferUsages::UNIFORM,
            mapped_at_creation: true,
        });
        let mapped = params.get_mapped_range_mut(..);
        mapped
            .map_err(|error| DeviceError::OutOfMemory(error.to_string()))?
            .copy_from_slice(bytemuck::cast_slice(&words));
        params.unmap();

        let axis = self.device.limits().max_compute_workgroups_per_dimension;
        let bind_one = |(index, (dispatch, pipeline)): (usize, (&Dispatch, &Arc<Pipeline>))| {
            let own = pipeline.bindings.contains_key("p").then(|| wgpu::BufferBinding {
                buffer: &params,
                offset: (index * PARAMS_STRIDE) as u64,
                size: NonZero::new(PARAMS_STRIDE as u64),
            });
            let entries: Vec<_> = (dispatch.bindings.iter())
                .map(|&(name, resource)| (name, buffer_of(resource)))
                .chain(own.map(|own| ("p", own)))
                .map(|(name, buffer)| wgpu::BindGroupEntry {
                    binding: pipeline.bindings[name],
                    resource: wgpu::BindingResource::Buffer(buffer),
                })
                .collect();
            let name = dispatch.shader.family.name;
            let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(name),
                layout: &pipeline.layout,
                entries: &entries,
            });
            let groups = dispatch.folded(axis).ok_or_else(|| {
                DeviceError::TooLarge(format!("{name} needs {} workgroups", dispatch.groups))
            })?;
            Ok(Bound {
                op: dispatch.op,
                cost: dispatch.cost,
                pipeline: pipeline.pipeline.clone(),
                group,
                groups,
            })
        };
        dispatches.iter().zip(&pipelines).enumerate().map(bind_one).collect()
    }

    /// Binds a dispatch whose resources are parameter buffers that number `buffers`.
    pub fn bind_to(
        &self,
        dispatch: Dispatch,
        buffers: &[&wgpu::Buffer],
    ) -> Result<Bound, DeviceError> {
        let buffer = |resource| match resource {
            Resource::ParamBuffer(param_buffer) => {
                buffers[param_buffer.0].as_entire_buffer_binding()
            }
            _ => unreachable!("only a plan has other resources"),
        };
        Ok(self.bind(&[dispatch], buffer)?.remove(0))
    }

    /// Compiles on all cores what `dispatches` will need.
    pub fn prepare(&self, dispatches: &[Dispatch]) {
        self.compile_all(dispatches);
    }

    fn compile_all(&self, dispatches: &[Dispatch]) -> Vec<Arc<Pipeline>> {
        let cache = || self.compiled.lock().expect("no holder panics");
        let shaders = || dispatches.iter().map(|dispatch| &dispatch.shader);
        let missing: HashSet<_> =
            shaders().filter(|shader| !cache().contains_key(shader)).collect();
        let new: Vec<_> = missing
            .into_iter()
            .par_bridge()
            .map(|shader| (shader.clone(), Arc::new(self.compile(shader))))
            .collect();
        let mut cache = cache();
        cache.extend(new);
        shaders().map(|shader| cache[shader].clone()).collect()
    }

    fn compile(&self, shader: &Shader) -> Pipeline {
        let source = shader.source();
        let module = naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        let (mut bindings, mut params) = (HashMap::new(), HashMap::new());
        for (_, global) in module.global_variables.iter() {
            let (Some(name), Some(binding)) = (&global.name, &global.binding) else { continue };
            bindings.insert(name.clone(), binding.binding);
            if name == "p" {
                scalars(&module, global.ty, "", 0, &mut params);
            }
        }
        let label = Some(shader.family.name);
        let descriptor = wgpu::ShaderModuleDescriptor {
            label,
            source: wgpu::ShaderSource::Naga(Cow::Owned(module)),
        };
        // A clamp on every index into workgroup memory would cost as much as the load.
        let checks = wgpu::ShaderRuntimeChecks::unchecked();
        // SAFETY: every loop is bounded and every index kept in range by parameters that lowering
        // sets from the sizes of the bound buffers, and every divisor is a size of at least 1.
        let module = unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &module,
            entry_point: Some(shader.entry),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Pipeline { layout: pipeline.get_bind_group_layout(0), pipeline, bindings, params }
    }
}

/// Collects the word offsets of the scalars in a struct.
fn scalars(
    module: &naga::Module,
    ty: naga::Handle<naga::Type>,
    path: &str,
    offset: u32,
    found: &mut HashMap<String, usize>,
) {
    let naga::TypeInner::Struct { members, .. } = &module.types[ty].inner else {
        found.insert(path.trim_start_matches('.').to_owned(), offset as usize / 4);
        return;
    };
    for member in members {
        let path = format!("{path}.{}", member.name.as_deref().unwrap_or_default());
        scalars(module, member.ty, &path, offset + member.offset, found);
    }
}
