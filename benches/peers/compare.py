"""ssafl beside its peers on one device, in one run. Prints one table of samples a second.

    pip install torch timm onnx onnxruntime onnxruntime-ep-webgpu ai-edge-litert openvino
    cargo build --release --manifest-path benches/peers/burn/Cargo.toml
    python benches/peers/compare.py target/release/ssafl cpu|webgpu|cuda

A contender that fails or runs out of time leaves a gap, and its last words on standard error.
"""

import argparse
import fcntl
import json
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from contenders import Contender, Rate, Resident, Restarted, output, take_turns

HERE = Path(__file__).parent
TASKS = ["train", "infer"]
# ssafl allocates once. With glibc's defaults, PyTorch would pay for fresh pages in every step.
KEEPING_MEMORY = ["env", "MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={1 << 40}"]
# Shapes and batches that fill each kind of device.
SIZES = {
    "cpu": ["128x128:32", "3600x128:4"],
    "webgpu": ["128x128:16"],
    "cuda": ["128x128:128", "3600x128:128"],
}


@dataclass(frozen=True)
class Case:
    backbone: str
    shape: str
    batch: str
    precision: str

    def flags(self, seconds: float) -> list[str]:
        named = {**vars(self), "seconds": seconds}
        return [f"--{name}={value}" for name, value in named.items()]


# For each case and task: our rate, and the peers'.
Results = dict[tuple[Case, str], tuple[Rate, list[Rate]]]


def ssafl(args: argparse.Namespace, case: Case, tuning: str, *flags: str) -> list[str]:
    device = "--device=cpu" if args.against == "cpu" else "--device=gpu"
    command = [args.binary, "bench", "model", device, f"--tuning={tuning}", "--json", *flags]
    return command + case.flags(args.seconds)


def script(name: str, task: str, *flags: str) -> list[str]:
    return [sys.executable, str(HERE / f"{name}.py"), task, *flags]


def beside_cuda(
    args: argparse.Namespace, cases: list[Case], first: Callable[[float], None]
) -> Results:
    """`first` runs, until its deadline, while PyTorch compiles. Then ssafl does, then PyTorch."""
    began = time.monotonic()
    with tempfile.NamedTemporaryFile() as lock, ThreadPoolExecutor(64) as pool:

        def pytorch(case: Case, task: str) -> str:
            flags = [f"--device={args.torch_device}", f"--lock={lock.name}"]
            command = script("pytorch", task, *flags, *case.flags(args.seconds))
            return output(["nice", *command], began + args.limit)

        def bench(case: Case, tuning: str) -> Rate:
            # The peers run last, so ours must leave them their half of the time.
            text = output(ssafl(args, case, tuning), began + args.limit / 2)
            return {**json.loads(text), "tuning": tuning} if text else {}

        fcntl.flock(lock, fcntl.LOCK_EX)
        theirs = {key: pool.submit(pytorch, *key) for key in product(cases, args.tasks)}
        first(began + args.limit / 6)
        # Untuned first, so that slow tuning costs some speed and never a row.
        untuned = {case: bench(case, "none") for case in cases}
        ours = {case: bench(case, args.tuning) or untuned[case] for case in cases}
        fcntl.flock(lock, fcntl.LOCK_UN)
    return {
        (case, task): (ours[case], [json.loads(it) for it in lines.result().splitlines()])
        for (case, task), lines in theirs.items()
    }


def in_turns(args: argparse.Namespace, case: Case, task: str) -> tuple[Rate, list[Rate]]:
    deadline, flags = time.monotonic() + args.limit, case.flags(args.seconds)
    peers: list[Contender] = []
    if args.against == "webgpu":
        peers.append(Restarted([args.burn, task, *flags], deadline))
        names = ["onnx_runtime", "litert"] if task == "infer" else []
        scripts = [script(name, task, "--provider=WebGPU") for name in names]
    elif task == "infer":
        scripts = [script(name, task) for name in ("onnx_runtime", "litert", "open_vino")]
    else:
        pytorch = [*KEEPING_MEMORY, *script("pytorch", task, "--device=cpu")]
        scripts = [[*pytorch, f"--only={mode}"] for mode in ("eager", "compiled")]
    peers += [Resident([*command, *flags], deadline) for command in scripts]
    ours = Restarted(ssafl(args, case, args.tuning, f"--only={task}"), deadline)
    return take_turns(ours, peers, f"{task}_per_s", args.turns)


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
    parser.add_argument("--turns", type=int, default=1, help="many short ones even out a busy host")
    parser.add_argument(
        "--limit", type=float, default=3600, help="seconds for a row; cuda: for all"
    )
    parser.add_argument("--burn", default=str(HERE / "burn/target/release/burn-peer"))
    return parser


def compare(args: argparse.Namespace, first: Callable[[float], None] = lambda _: None) -> list[str]:
    chosen = product(args.backbones, args.sizes or SIZES[args.against], args.precisions)
    cases = [
        Case(body, size.split(":")[0], size.split(":")[1], kind) for body, size, kind in chosen
    ]
    if args.against == "cuda":
        rates = beside_cuda(args, cases, first)
    else:
        rates = {key: in_turns(args, *key) for key in product(cases, args.tasks)}
    adapter = next((it for it, _ in rates.values() if it), {})
    return [
        f"{adapter.get('adapter', 'no device')} {adapter.get('driver') or ''}\n",
        "| Backbone | Input | Batch | Precision | Task | ssafl | Over the fastest peer | Peers |",
        "|---|---|---|---|---|---|---|---|",
        *(row(case, task, *rates[case, task]) for task in args.tasks for case in cases),
    ]


if __name__ == "__main__":
    print(*compare(arguments().parse_args()), sep="\n")
