"""The network of `ssafl bench model` in PyTorch, and how every peer is timed."""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import timm
from torch import nn

CLASSES, WINDOWS = 5, 5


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


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The flags of `ssafl bench model`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--backbone", choices=["small", "large"], default="small")
    parser.add_argument("--shape", default="128x128")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--precision", choices=["f32", "f16"], default="f32")
    parser.add_argument("--seconds", type=float, default=3)
    return parser


def input_shape(args: argparse.Namespace) -> tuple[int, ...]:
    return (args.batch, 1, *map(int, args.shape.split("x")))


def report(peer: str, task: str, samples_per_second: float) -> None:
    print(json.dumps({"peer": peer, f"{task}_per_s": samples_per_second}), flush=True)
