"""LiteRT's inference speed in f32: XNNPACK on the CPU, or ML Drift on WebGPU. Prints a JSON line."""

import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.options import Options
from network import THREADS, Inference, arguments, input_shape
from tflite_writer import flatbuffer


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=["infer"])
    parser.add_argument("--provider", choices=["CPU", "WebGPU"], default="CPU")
    args = parser.parse_args()
    job = Inference(args)
    batch, _, height, width = input_shape(args)
    pictures = job.pictures.reshape(batch, height, width, 1)
    model = flatbuffer(job.model, list(pictures.shape))
    if args.provider == "CPU":
        interpreter = Interpreter(model_content=model, num_threads=THREADS)
        interpreter.allocate_tensors()
        source = interpreter.get_input_details()[0]["index"]
        result = interpreter.get_output_details()[0]["index"]

        def infer() -> np.ndarray:
            interpreter.set_tensor(source, pictures)
            interpreter.invoke()
            return interpreter.get_tensor(result)

    else:
        options = Options(hardware_accelerators=HardwareAccelerator.GPU)
        options.gpu_options.enforce_f32 = True
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.tflite").write_bytes(model)
            compiled = CompiledModel.from_file(f"{folder}/model.tflite", options=options)
        inputs, outputs = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
        # ssafl's input is on the device too.
        inputs[0].write(pictures)

        def infer() -> np.ndarray:
            compiled.run_by_index(0, inputs, outputs)
            return outputs[0].read(job.expected.size, np.float32)

    job.measure(f"LiteRT {version('ai-edge-litert')} {args.provider}", infer)


if __name__ == "__main__":
    main()
