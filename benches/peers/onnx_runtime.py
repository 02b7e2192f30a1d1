"""ONNX Runtime's inference speed in f32, on the CPU or on WebGPU. Prints a JSON line.

WebGPU needs the package onnxruntime-ep-webgpu.
"""

import os
import tempfile
from pathlib import Path

import onnxruntime
import torch
from network import arguments, input_shape, network, per_second, report


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=["infer"])
    parser.add_argument("--provider", choices=["CPU", "WebGPU"], default="CPU")
    args = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    if args.provider == "WebGPU":
        import onnxruntime_ep_webgpu as webgpu

        os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
        onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
        devices = [it for it in onnxruntime.get_ep_devices() if it.ep_name == webgpu.get_ep_name()]
        options.add_provider_for_devices(devices[:1], {})
    model = torch.nn.Sequential(network(args.backbone), torch.nn.Softmax(1)).eval()
    pictures = torch.rand(input_shape(args))
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        torch.onnx.export(model, (pictures,), path, input_names=["x"], verbose=False)
        runtime = onnxruntime.InferenceSession(path, options)
        provider = runtime.get_providers()[0].removesuffix("ExecutionProvider")
        rate = per_second(lambda: runtime.run(None, {"x": pictures.numpy()}), list, args.seconds)
    report(f"ONNX Runtime {onnxruntime.__version__} {provider}", args.task, args.batch * rate)


if __name__ == "__main__":
    main()
