"""ONNX Runtime's inference speed in f32, on the CPU or on WebGPU. Prints a JSON line.

WebGPU needs the package onnxruntime-ep-webgpu.
"""

import os

import onnxruntime
from network import THREADS, Inference, arguments


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=["infer"])
    parser.add_argument("--provider", choices=["CPU", "WebGPU"], default="CPU")
    args = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    if args.provider == "WebGPU":
        import onnxruntime_ep_webgpu as webgpu

        os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
        onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
        devices = [it for it in onnxruntime.get_ep_devices() if it.ep_name == webgpu.get_ep_name()]
        options.add_provider_for_devices(devices[:1], {})
    job = Inference(args)
    runtime = onnxruntime.InferenceSession(job.onnx(), options)
    provider = runtime.get_providers()[0].removesuffix("ExecutionProvider")
    name = f"ONNX Runtime {onnxruntime.__version__} {provider}"
    job.measure(name, lambda: runtime.run(None, {"x": job.pictures})[0])


if __name__ == "__main__":
    main()
