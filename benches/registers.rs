//! `registers FILE.wgsl...` compiles the `.spv` beside each file with the first Vulkan driver, and
//! prints the driver's own statistics, a JSON object a line. `scripts/registers` calls it.

use std::error::Error;
use std::ffi::CString;
use std::path::PathBuf;

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;
use itertools::Itertools;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The name of the last entry point, which is the one in use in a layer's shader,
/// and the layout of the shader's buffers.
fn interface(source: &str) -> Result<(CString, Vec<vk::DescriptorSetLayoutBinding<'static>>)> {
    let module = naga::front::wgsl::parse_str(source)?;
    let bindings = module.global_variables.iter().filter_map(|(_, global)| {
        let kind = match global.space {
            naga::AddressSpace::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
            _ => vk::DescriptorType::STORAGE_BUFFER,
        };
        let binding = vk::DescriptorSetLayoutBinding::default().binding(global.binding?.binding);
        Some(
            binding
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE),
        )
    });
    Ok((
        CString::new(&*module.entry_points.last().ok_or("no entry point")?.name)?,
        bindings.collect(),
    ))
}

fn main() -> Result {
    // SAFETY: every structure outlives the call that reads it, and the process frees the objects.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance = entry.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let adapter = *instance.enumerate_physical_devices()?.first().ok_or("no Vulkan device")?;
        // wgpu asks for robust buffer access, which costs registers.
        let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
        let mut robust =
            vk::PhysicalDeviceRobustness2FeaturesEXT::default().robust_buffer_access2(true);
        let mut capture = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [statistics::NAME.as_ptr(), ash::ext::robustness2::NAME.as_ptr()];
        let wanted = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .enabled_features(&features)
            .push_next(&mut robust)
            .push_next(&mut capture);
        let device = instance.create_device(adapter, &wanted, None)?;
        let driver = statistics::Device::new(&instance, &device);

        for path in std::env::args().skip(1).map(PathBuf::from) {
            let (name, bindings) = interface(&std::fs::read_to_string(&path)?)?;
            let words = ash::util::read_spv(&mut std::fs::File::open(path.with_extension("spv"))?)?;
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
            let sets = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?];
            let stage =
                vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
                .layout(device.create_pipeline_layout(
                    &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                    None,
                )?)
                .stage(stage.module(module).name(&name));
            let pipelines =
                device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let executable =
                vk::PipelineExecutableInfoKHR::default().pipeline(pipelines.map_err(|it| it.1)?[0]);
            let found = driver.get_pipeline_executable_statistics(&executable)?;
            let whole = found
                .iter()
                .filter(|it| it.format == vk::PipelineExecutableStatisticFormatKHR::UINT64);
            let fields = whole.map(|it| {
                format!("{:?}: {}", it.name_as_c_str().unwrap_or_default(), it.value.u64)
            });
            println!("{{{}}}", fields.format(", "));
        }
    }
    Ok(())
}
