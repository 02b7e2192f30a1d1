"""The CPU executor beside PyTorch and ONNX Runtime, in one run on the same cores.

    pip install torch timm onnx onnxscript onnxruntime
    python benches/peers/cpu.py target/release/ssafl

Every contender gets the network of `ssafl bench model`: one input channel, f32, the same heads.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import timm
import torch
from torch import Tensor, nn

CLASSES, WINDOWS, SECONDS = 5, 5, 3.0
THREADS = os.cpu_count() or 1


def network(backbone: str) -> nn.Module:
    body = timm.create_model(f"mobilenetv3_{backbone}_100", in_chans=1, num_classes=0)
    projector = [nn.Linear(body.head_hidden_size, 256), nn.ReLU(), nn.Linear(256, 128)]
    head = [nn.Linear(128, 128), nn.ReLU(), nn.Dropout(0.1), nn.Linear(128, CLASSES)]
    return nn.Sequential(body, *projector, *head)


def per_second(step: Callable[[], object], batch: int) -> float:
    """The median of several windows, after warming up."""

    def window(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        return count / (time.perf_counter() - start)

    window(3)
    count = max(1, round(window(1) * SECONDS / WINDOWS))
    return batch * statistics.median(window(count) for _ in range(WINDOWS))


def pytorch_training(backbone: str, pictures: Tensor, *, compiled: bool) -> float:
    model = network(backbone).to(memory_format=torch.channels_last)
    pictures = pictures.to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(model.parameters(), lr=1e-4, weight_decay=5e-5, fused=True)
    labels = torch.arange(len(pictures)) % CLASSES
    torch.compiler.reset()
    forward = torch.compile(model) if compiled else model

    def step() -> None:
        adam.zero_grad()
        nn.functional.cross_entropy(forward(pictures), labels).backward()
        adam.step()

    return per_second(step, len(pictures))


def onnx_inference(backbone: str, pictures: Tensor) -> float:
    model = nn.Sequential(network(backbone), nn.Softmax(1)).eval()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        torch.onnx.export(model, (pictures,), path, input_names=["x"], verbose=False)
        runtime = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return per_second(lambda: runtime.run(None, {"x": pictures.numpy()}), len(pictures))


def ours(binary: str, backbone: str, shape: str, batch: int) -> dict[str, float]:
    flags = f"--device cpu --backbone {backbone} --shape {shape} --batch {batch} --json"
    command = [binary, "bench", "model", *flags.split()]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of ssafl")
    parser.add_argument("--no-compile", action="store_true", help="skip the slow torch.compile")
    args = parser.parse_args()
    torch.set_num_threads(THREADS)
    print(f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}, {THREADS} threads")
    print("| Backbone | Input | Batch | Training | Eager | Compiled | Inference | ONNX Runtime |")
    print("|---|---|---|---|---|---|---|---|")
    for backbone in ["small", "large"]:
        for height, width, batch in [(128, 128, 32), (3600, 128, 4)]:
            pictures, shape = torch.rand(batch, 1, height, width), f"{height}x{width}"
            compiled = float("nan")
            if not args.no_compile:
                compiled = pytorch_training(backbone, pictures, compiled=True)
            eager = pytorch_training(backbone, pictures, compiled=False)
            onnx = onnx_inference(backbone, pictures)
            own = ours(args.binary, backbone, shape, batch)
            rates = [own["train_per_s"], eager, compiled, own["infer_per_s"], onnx]
            cells = [backbone, shape, str(batch), *(f"{rate:.1f}" for rate in rates)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
