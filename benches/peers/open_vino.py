"""OpenVINO's inference speed in f32 on the CPU, one batch at a time. Prints a JSON line."""

import openvino
from network import THREADS, Inference, arguments


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=["infer"])
    job, core = Inference(parser.parse_args()), openvino.Core()
    # Its default is bf16 where the processor has that.
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = core.compile_model(core.read_model(job.onnx()), "CPU", options).create_infer_request()
    name = f"OpenVINO {openvino.__version__.split('-')[0]}"
    job.measure(name, lambda: request.infer(job.pictures, share_inputs=True)[0])


if __name__ == "__main__":
    main()
