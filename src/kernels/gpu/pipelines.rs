//! Compiles shaders, and binds dispatches by the names in naga's reflection, so that no struct or
//! binding number is written a second time in Rust.

use std::borrow::Cow;
use std::collections::HashMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rayon::prelude::*;
use wgpu::naga;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use super::dispatch::{Cost, Dispatch, FOLD, Resource};
use super::errors::{catching, lock};
use crate::kernels::gpu::shader::Shader;
use crate::kernels::graph::{DeviceError, ParamBuffer};

/// Bytes between two dispatches' parameters: the largest alignment that a device may ask for.
const PARAMS_STRIDE: usize = 256;

struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    /// Each buffer's number, and whether it is bound for writing.
    bindings: HashMap<String, (u32, bool)>,
    /// The word of each scalar in the uniform `p`, by its dotted path.
    params: HashMap<String, usize>,
}

/// A dispatch ready to encode.
#[derive(Clone, Debug)]
pub struct BoundDispatch {
    pub op: usize,
    pub cost: Cost,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    groups: [u32; 3],
}

impl BoundDispatch {
    pub fn encode(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(self.groups[0], self.groups[1], self.groups[2]);
    }
}

type Compiled = Result<Arc<Pipeline>, DeviceError>;

pub struct Pipelines {
    device: wgpu::Device,
    /// See [`GpuOptions::cache`](crate::kernels::GpuOptions::cache).
    #[cfg_attr(not(windows), expect(dead_code))]
    cache: Option<PathBuf>,
    compiled: Mutex<HashMap<Shader, Compiled>>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device, cache: Option<PathBuf>) -> Self {
        Self { device: device.clone(), cache, compiled: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        lock(&self.compiled).len()
    }

    pub fn bind<'b>(
        &self,
        dispatches: &[Dispatch],
        buffer_of: impl Fn(Resource) -> wgpu::BufferBinding<'b>,
    ) -> Result<Vec<BoundDispatch>, DeviceError> {
        let pipelines = self.compile_all(dispatches).into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut words = vec![0u32; dispatches.len() * PARAMS_STRIDE / 4];
        for ((dispatch, pipeline), words) in
            dispatches.iter().zip(&pipelines).zip(words.chunks_mut(PARAMS_STRIDE / 4))
        {
            dispatch.params.iter().for_each(|&(name, value)| words[pipeline.params[name]] = value);
        }
        let params = catching(&self.device, || {
            self.device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("parameters"),
                size: 4 * words.len() as u64,
                usage: wgpu::BufferUsages::UNIFORM,
                mapped_at_creation: true,
            })
        })?;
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
            let jobs = (!dispatch.jobs.is_empty()).then(|| {
                let (contents, usage) =
                    (bytemuck::cast_slice(&dispatch.jobs), wgpu::BufferUsages::STORAGE);
                self.device.create_buffer_init(&BufferInitDescriptor {
                    label: Some("jobs"),
                    contents,
                    usage,
                })
            });
            let entries: Vec<_> = (dispatch.bindings.iter())
                .map(|&(name, resource)| (name, buffer_of(resource)))
                .chain(own.map(|own| ("p", own)))
                .chain(jobs.iter().map(|jobs| ("jobs", jobs.as_entire_buffer_binding())))
                .map(|(name, buffer)| wgpu::BindGroupEntry {
                    binding: pipeline.bindings[name].0,
                    resource: wgpu::BindingResource::Buffer(buffer),
                })
                .collect();
            let name = dispatch.shader.file;
            let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(name),
                layout: &pipeline.layout,
                entries: &entries,
            });
            let groups = dispatch.folded(axis).ok_or_else(|| {
                DeviceError::TooLarge(format!("{name} needs {} workgroups", dispatch.groups))
            })?;
            Ok(BoundDispatch {
                op: dispatch.op,
                cost: dispatch.cost,
                pipeline: pipeline.pipeline.clone(),
                group,
                groups,
            })
        };
        catching(&self.device, || {
            dispatches.iter().zip(&pipelines).enumerate().map(bind_one).collect()
        })?
    }

    /// Binds a dispatch that belongs to no plan.
    pub fn bind_to<const N: usize>(
        &self,
        mut dispatch: Dispatch,
        buffers: [(&'static str, wgpu::BufferBinding); N],
    ) -> Result<BoundDispatch, DeviceError> {
        let numbered = |at| Resource::ParamBuffer(ParamBuffer(at));
        dispatch.bindings = (0..N).map(|at| (buffers[at].0, numbered(at))).collect();
        let buffer = |resource| {
            buffers[(0..N).position(|at| numbered(at) == resource).expect("just bound")].1.clone()
        };
        Ok(self.bind(&[dispatch], buffer)?.remove(0))
    }

    /// For each dispatch, its resources and whether it binds them for writing.
    pub fn accesses(
        &self,
        dispatches: &[Dispatch],
    ) -> Result<Vec<Vec<(Resource, bool)>>, DeviceError> {
        let of = |(dispatch, compiled): (&Dispatch, Compiled)| {
            let pipeline = compiled?;
            Ok(dispatch
                .bindings
                .iter()
                .map(|&(name, it)| (it, pipeline.bindings[name].1))
                .collect())
        };
        dispatches.iter().zip(self.compile_all(dispatches)).map(of).collect()
    }

    /// Compiles what `dispatches` need, and returns the steps whose shaders the driver refused.
    pub fn refused(&self, dispatches: &[Dispatch]) -> Vec<usize> {
        let compiled = dispatches.iter().zip(self.compile_all(dispatches));
        compiled.filter(|it| it.1.is_err()).map(|it| it.0.op).unique().collect()
    }

    fn compile_all(&self, dispatches: &[Dispatch]) -> Vec<Compiled> {
        let shaders = || dispatches.iter().map(|dispatch| &dispatch.shader);
        let missing =
            shaders().filter(|it| !lock(&self.compiled).contains_key(it)).unique().collect_vec();
        let compile = |&shader: &&Shader| (shader.clone(), self.compile(shader).map(Arc::new));
        // GL has one context, and wgpu panics in a thread that waits six seconds for it.
        let new: Vec<_> = if self.device.adapter_info().backend == wgpu::Backend::Gl {
            missing.iter().map(compile).collect()
        } else {
            missing.par_iter().with_max_len(1).map(compile).collect()
        };
        let mut compiled = lock(&self.compiled);
        compiled.extend(new);
        shaders().map(|shader| compiled[shader].clone()).collect()
    }

    fn compile(&self, shader: &Shader) -> Result<Pipeline, DeviceError> {
        let (mut shader, axis) =
            (shader.clone(), self.device.limits().max_compute_workgroups_per_dimension);
        shader.given.constants.insert("FOLD", FOLD.min(axis).into());
        let source = shader.source()?;
        let module = naga::front::wgsl::parse_str(&source)
            .map_err(|error| DeviceError::Refused(error.emit_to_string(&source)))?;
        let (mut bindings, mut params) = (HashMap::new(), HashMap::new());
        for (_, global) in module.global_variables.iter() {
            let (Some(name), Some(binding)) = (&global.name, &global.binding) else { continue };
            bindings.insert(
                name.clone(),
                (binding.binding, global.space.access().contains(naga::StorageAccess::STORE)),
            );
            if name == "p" {
                scalars(&module, global.ty, "", 0, &mut params);
            }
        }
        let create = |module: &wgpu::ShaderModule, layout: Option<&wgpu::PipelineLayout>| {
            let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(shader.file),
                layout,
                module,
                entry_point: Some(shader.entry),
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            });
            (pipeline.get_bind_group_layout(0), pipeline)
        };
        #[cfg(windows)]
        if let Some(folder) = &self.cache
            && let Some((layout, pipeline)) =
                super::fxc::cached(&self.device, folder, &module, shader.entry, create)
        {
            return Ok(Pipeline { pipeline, layout, bindings, params });
        }
        let descriptor = wgpu::ShaderModuleDescriptor {
            label: Some(shader.file),
            source: wgpu::ShaderSource::Naga(Cow::Owned(module)),
        };
        // A clamp on every index into workgroup memory would cost as much as the load.
        let checks = wgpu::ShaderRuntimeChecks::unchecked();
        // SAFETY: every loop is bounded and every index kept in range by parameters that lowering
        // sets from a checked graph, and every divisor is a size of at least 1.
        let module = || unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
        let (layout, pipeline) = catching(&self.device, || create(&module(), None))?;
        Ok(Pipeline { pipeline, layout, bindings, params })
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
