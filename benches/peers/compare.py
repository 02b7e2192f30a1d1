"""ssafl beside its peers on one device, in one run. Prints one table of samples a second.

    pip install torch timm onnx onnxruntime onnxruntime-ep-webgpu ai-edge-litert openvino
    cargo build --release --manifest-path benches/peers/burn/Cargo.toml
    python benches/peers/compare.py target/release/ssafl cpu|webgpu|cuda

A contender that fails or runs out of time leaves a gap, and its last words on standard error.
"""

import argparse
import fcntl
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TASKS = ["train", "infer"]
# Shapes and batches that fill each kind of device.
SIZES = {
    "cpu": ["128x128:32", "3600x128:4"],
    "webgpu": ["128x128:16"],
    "cuda": ["128x128:128", "3600x128:128"],
}

Rate = dict[str, Any]


@dataclass(frozen=True)
class Case:
    backbone: str
    shape: str
    batch: str
    precision: str

    def flags(self, seconds: float) -> list[str]:
        named = {**vars(self), "seconds": seconds}
        return [f"--{name}={value}" for name, value in named.items()]


def output(command: list[str], deadline: float) -> str:
    """What the command printed before it ended, failed or was stopped."""
    if deadline <= time.monotonic():
        return ""
    seconds = f"{deadline - time.monotonic() + 0.1:.1f}"
    done = subprocess.run(
        ["timeout", seconds, *command], capture_output=True, text=True, check=False
    )
    if done.returncode:
        last = done.stderr.strip().splitlines()[-2:]
        print(
            f"status {done.returncode} from {' '.join(command)}", *last, sep="\n  ", file=sys.stderr
        )
    return done.stdout


def peers(args: argparse.Namespace, task: str, lock: str) -> list[list[str]]:
    pytorch, onnx, litert, openvino = (
        [sys.executable, str(HERE / f"{name}.py"), task]
        for name in ("pytorch", "onnx_runtime", "litert", "open_vino")
    )
    if args.against == "cuda":
        return [["nice", *pytorch, f"--device={args.torch_device}", f"--lock={lock}"]]
    if args.against == "cpu":
        return [[*pytorch, "--device=cpu"]] if task == "train" else [onnx, litert, openvino]
    webgpu = [[*it, "--provider=WebGPU"] for it in (onnx, litert) if task == "infer"]
    return [[args.burn, task], *webgpu]


def measure(
    args: argparse.Namespace, cases: list[Case], first: Callable[[float], None]
) -> dict[Case, tuple[Rate, list[Rate]]]:
    """Ours and the peers' rates. `first` runs, until its deadline, while PyTorch compiles."""
    began, cuda = time.monotonic(), args.against == "cuda"
    deadline = began + args.limit
    # On a GPU the peers run last, so ours must leave them their half of the time.
    our_deadline = began + args.limit / 2 if cuda else deadline
    device = "--device=cpu" if args.against == "cpu" else "--device=gpu"
    with tempfile.NamedTemporaryFile() as lock, ThreadPoolExecutor(64 if cuda else 1) as pool:

        def start(case: Case) -> list[Any]:
            commands = [it for task in args.tasks for it in peers(args, task, lock.name)]
            return [pool.submit(output, it + case.flags(args.seconds), deadline) for it in commands]

        def bench(case: Case, tuning: str, until: float) -> Rate:
            command = [args.binary, "bench", "model", device, f"--tuning={tuning}", "--json"]
            rate: Rate = json.loads(output(command + case.flags(args.seconds), until) or "{}")
            return rate and {**rate, "tuning": tuning}

        fcntl.flock(lock, fcntl.LOCK_EX)
        theirs = {case: start(case) for case in cases if cuda}
        first(began + args.limit / 6)
        # Untuned first, so that slow tuning costs some speed and never a row.
        ours = {case: bench(case, "none", our_deadline) for case in cases if cuda}
        for case in cases:
            ours[case] = bench(case, args.tuning, our_deadline) or ours.get(case, {})
            if not cuda:
                theirs[case] = start(case)
                theirs[case][-1].result()
        fcntl.flock(lock, fcntl.LOCK_UN)
    lines = {case: "".join(it.result() for it in theirs[case]).splitlines() for case in cases}
    return {case: (ours[case], [json.loads(it) for it in lines[case]]) for case in cases}


def fastest(rates: list[Rate]) -> Rate:
    """One contender's best figures over its turns."""
    best: Rate = {}
    for rate in rates:
        keys = [f"{task}_per_s" for task in TASKS if f"{task}_per_s" in rate]
        best |= rate | {key: max(rate[key], best.get(key, 0)) for key in keys}
    return best


def row(case: Case, task: str, ours: Rate, theirs: list[Rate]) -> str:
    key = f"{task}_per_s"
    rates = sorted(((it[key], it["peer"]) for it in theirs if key in it), reverse=True)
    # TF32 is no equal precision, so it is shown but not compared with.
    equal = [rate for rate, peer in rates if "TF32" not in peer]
    ratio = f"{ours[key] / equal[0]:.2f}x" if equal and key in ours else ""
    listed = "; ".join(f"{rate:,.1f} {peer}" for rate, peer in rates)
    untuned = " untuned" if ours.get("tuning") == "none" else ""
    own = f"{ours[key]:,.1f}{untuned}" if key in ours else ""
    return f"| {' | '.join([*vars(case).values(), task, own, ratio, listed])} |"


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("binary", help="a release build of ssafl")
    against = "cuda: PyTorch; cpu: also LiteRT, OpenVINO, ONNX Runtime; webgpu: Burn and others"
    parser.add_argument("against", nargs="?", default="cuda", choices=SIZES, help=against)
    parser.add_argument("--torch-device", default="cuda", help="cpu stands in for a missing GPU")
    parser.add_argument("--backbones", nargs="+", default=["small", "large"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--sizes", nargs="+", metavar="SHAPE:BATCH")
    parser.add_argument("--precisions", nargs="+", default=["f32"])
    parser.add_argument("--tuning", default="quick", help="as for ssafl")
    parser.add_argument("--seconds", type=float, default=3, help="to time each contender")
    parser.add_argument("--turns", type=int, default=1, help="each contender's best turn counts")
    parser.add_argument("--limit", type=float, default=3600, help="seconds for a whole turn")
    parser.add_argument("--burn", default=str(HERE / "burn/target/release/burn-peer"))
    return parser


def compare(args: argparse.Namespace, first: Callable[[float], None] = lambda _: None) -> list[str]:
    chosen = product(args.backbones, args.sizes or SIZES[args.against], args.precisions)
    cases = [
        Case(body, size.split(":")[0], size.split(":")[1], kind) for body, size, kind in chosen
    ]
    turns, rates = [measure(args, cases, first) for _ in range(args.turns)], {}
    for case in cases:
        theirs = [rate for turn in turns for rate in turn[case][1]]
        names = {it["peer"] for it in theirs}
        peer_rates = [fastest([it for it in theirs if it["peer"] == name]) for name in names]
        rates[case] = fastest([turn[case][0] for turn in turns]), peer_rates
    adapter = next((it for it, _ in rates.values() if it), {})
    return [
        f"{adapter.get('adapter', 'no device')} {adapter.get('driver') or ''}\n",
        "| Backbone | Input | Batch | Precision | Task | ssafl | Over the fastest peer | Peers |",
        "|---|---|---|---|---|---|---|---|",
        *(row(case, task, *rates[case]) for task in args.tasks for case in cases),
    ]


if __name__ == "__main__":
    print(*compare(arguments().parse_args()), sep="\n")
