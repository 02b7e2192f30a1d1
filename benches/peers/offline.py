"""The self-test, the benchmarks and the PyTorch peers on one GPU, within nine minutes.

Takes the flags of compare.py, and writes summary.md and details.json. A part that fails leaves a
gap and a failing exit status; the rest still runs.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from contenders import output

from compare import HERE, arguments, compare

# Smaller tensors may stay in a GPU's cache, and say nothing of its memory.
STREAMED_BYTES = 100e6
# Of the whole time, for the table of speeds. The whole jobs get the rest.
TABLE_SHARE = 0.7
REHEARSAL = {
    "torch_device": "cpu",
    "backbones": ["small"],
    "sizes": ["32x32:4"],
    "rounds": 2,
    "recordings": 2,
    "limit": 7200,
}


def parse() -> argparse.Namespace:
    parser = arguments()
    parser.description = __doc__
    parser.add_argument("--weights", required=True, help="timm's MobileNetV3-Small")
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--rounds", type=int, default=12, help="timed; the paper has 500")
    parser.add_argument("--recordings", type=int, help="of each class and site [default: all]")
    parser.add_argument("--rehearse", action="store_true", help="small sizes, PyTorch on the CPU")
    parser.set_defaults(precisions=["f32", "f16"], seconds=0.3, limit=530)
    if parser.parse_args().rehearse:
        parser.set_defaults(**REHEARSAL)
    return parser.parse_args()


def checks(args: argparse.Namespace, details: dict[str, str], deadline: float) -> list[str]:
    """The self-test's result, and how near the kernels are to the device's limits."""
    ssafl = [args.binary, "--device=gpu"]
    details["selftest"] = output([*ssafl, "selftest"], deadline)
    lines = [it for it in details["selftest"].splitlines() if "passed" in it or "FAILED" in it]
    shape, batch = (args.sizes or ["3600x128:128"])[-1].split(":")
    flags = ["--json", "--tuning=none", f"--shape={shape}", f"--batch={batch}"]
    details["kernels"] = output([*ssafl, "bench", "kernels", *flags], deadline)
    times = json.loads(details["kernels"] or "[]")
    large = [it for it in times if 1e3 * it["gbps"] * it["median_us"] > STREAMED_BYTES]
    shares = [it["roofline_share"] for it in large or times]
    median = f"{statistics.median(shares):.0%} of the roofline (median)" if shares else "FAILED"
    return [
        *(f"selftest: {it}" for it in lines or ["FAILED"]),
        f"untuned kernels at {shape}, batch {batch}: {median}",
    ]


def whole_job(name: str, command: list[str], rounds: int, deadline: float) -> str:
    """Both contenders get the same three runs, and a round's time leaves out the start."""
    seconds = []
    for count in (1, 1, 1 + rounds):
        began = time.monotonic()
        if not output([*command[:-1], f"{command[-1]}={count}"], deadline):
            return f"| {name} | FAILED | | |"
        seconds.append(time.monotonic() - began)
    cold, warm, longer = seconds
    return f"| {name} | {cold:.1f} | {warm:.1f} | {(longer - warm) / rounds:.3f} |"


def whole_jobs(args: argparse.Namespace, folder: Path, deadline: float) -> list[str]:
    data, weights = folder / "data", f"--weights={args.weights}"
    output([args.binary, "synth", str(data)], deadline)
    for recordings in data.glob("*/*/") if args.recordings else []:
        for file in sorted(recordings.iterdir())[args.recordings :]:
            file.unlink()
    ours = [args.binary, "--device=gpu", "train", str(data), "--preset=paper", weights, "--force"]
    ours += [f"--out={folder / 'run'}", "--set=pretrain.rounds"]
    theirs = [sys.executable, str(HERE / "pytorch_ssafl.py"), str(data), weights, "--rounds"]
    return [
        "| Paper's preset | First run of one round, s | Second run, s | Each further round, s |",
        "|---|---|---|---|",
        whole_job("ssafl", ours, args.rounds, (time.monotonic() + deadline) / 2),
        whole_job("PyTorch", theirs, args.rounds, deadline),
    ]


def main() -> None:
    args = parse()
    args.out.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + args.limit
    args.limit *= TABLE_SHARE
    details: dict[str, str] = {}
    notes: list[str] = []

    def write(lines: list[str]) -> str:
        summary = "\n".join(lines) + "\n"
        (args.out / "summary.md").write_text(summary)
        (args.out / "details.json").write_text(json.dumps(details, indent=1))
        return summary

    table = compare(args, lambda until: notes.extend(checks(args, details, until)))
    write([*table, "", *notes])
    with tempfile.TemporaryDirectory() as folder:
        summary = write([*table, "", *whole_jobs(args, Path(folder), deadline), "", *notes])
    print(summary, end="")
    sys.exit("FAILED" in summary or "|  |" in summary)


if __name__ == "__main__":
    main()
