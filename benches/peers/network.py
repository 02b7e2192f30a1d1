"""The network of `ssafl bench model` in PyTorch, and how every peer is timed."""

import argparse
import io
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable

import numpy as np
import timm
import torch
from torch import nn

CLASSES, WINDOWS = 5, 5
THREADS = len(os.sched_getaffinity(0))


def backbone(name: str) -> nn.Module:
    return timm.create_model(f"mobilenetv3_{name}_100", in_chans=1, num_classes=0)


def projector(features: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, 256), nn.ReLU(), nn.Linear(256, 128))


def classifier(classes: int) -> nn.Module:
    return nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Dropout(0.1), nn.Linear(128, classes))


def network(name: str) -> nn.Module:
    body = backbone(name)
    return nn.Sequential(body, projector(body.head_hidden_size), classifier(CLASSES))


def per_second(step: Callable[[], object], wait: Callable[[], object], seconds: float) -> float:
    """Steps a second: the median of several windows, after warming up."""

    def window(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        wait()
        return count / (time.perf_counter() - start)

    window(2)
    count = max(1, round(window(1) * seconds / WINDOWS))
    return statistics.median(window(count) for _ in range(WINDOWS))


def turns(args: argparse.Namespace) -> Iterable[object]:
    return sys.stdin if args.on_request else range(1)


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The flags of `ssafl bench model`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--backbone", choices=["small", "large"], default="small")
    parser.add_argument("--shape", default="128x128")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--precision", choices=["f32", "f16"], default="f32")
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--on-request", action="store_true", help="time once for each line read")
    return parser


def input_shape(args: argparse.Namespace) -> tuple[int, ...]:
    return (args.batch, 1, *map(int, args.shape.split("x")))


def report(peer: str, task: str, samples_per_second: float) -> None:
    print(json.dumps({"peer": peer, f"{task}_per_s": samples_per_second}), flush=True)


class Inference:
    """The network and its input for a peer that only infers."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, pictures = args, torch.rand(input_shape(args))
        self.model = nn.Sequential(network(args.backbone), nn.Softmax(1))
        # With new norms' statistics the signal would fade, and a wrong network would pass the check.
        torch.optim.swa_utils.update_bn([torch.rand(8, 1, 64, 64)], self.model)
        self.model.eval().requires_grad_(False)
        self.pictures, self.expected = pictures.numpy(), self.model(pictures).numpy()

    def onnx(self) -> bytes:
        file, inputs = io.BytesIO(), (torch.from_numpy(self.pictures),)
        torch.onnx.export(self.model, inputs, file, input_names=["x"], dynamo=False)
        return file.getvalue()

    def measure(self, peer: str, infer: Callable[[], np.ndarray]) -> None:
        np.testing.assert_allclose(infer().reshape(self.expected.shape), self.expected, atol=1e-4)
        for _ in turns(self.args):
            report(peer, "infer", self.args.batch * per_second(infer, list, self.args.seconds))
