"""The self-test, the benchmarks and the PyTorch peers on one GPU, within eight minutes.

Takes the flags of compare.py. A part that fails leaves a gap; the rest still runs.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from compare import HERE, arguments, compare, output

# Of pretraining, for the two whole jobs that are compared. The paper has 500.
ROUNDS = 12
# Smaller tensors may stay in a GPU's cache, and say nothing of its memory.
STREAMED_BYTES = 100e6


def main() -> None:
    parser = arguments()
    parser.description = __doc__
    parser.add_argument("--weights", required=True, help="timm's MobileNetV3-Small")
    parser.add_argument("--out", type=Path, default=Path("results"), help="for the details")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.set_defaults(precisions=["f32", "f16"], seconds=0.3, limit=465)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    deadline, notes = time.monotonic() + args.limit, []
    shape, batch = (args.sizes or ["3600x128:128"])[-1].split(":")

    def run(name: str, share: float, *command: object) -> tuple[str, float]:
        """Allows it a share of the whole time. Returns its output and seconds."""
        began = time.monotonic()
        text = output([*map(str, command)], min(deadline, began + share * args.limit))
        (args.out / name).write_text(text)
        return text, time.monotonic() - began

    def ssafl(name: str, share: float, *words: object) -> tuple[str, float]:
        return run(name, share, args.binary, "--device=gpu", *words)

    def kernels() -> None:
        flags = [f"--shape={shape}", f"--batch={batch}", f"--html={args.out / 'roofline.html'}"]
        times = json.loads(
            ssafl("kernels.json", 0.12, "bench", "kernels", "--json", *flags)[0] or "[]"
        )
        large = [it for it in times if 1e3 * it["gbps"] * it["median_us"] > STREAMED_BYTES]
        shares = [it["roofline_share"] for it in large or times]
        median = f"{statistics.median(shares):.0%} of the roofline (median)" if shares else "failed"
        notes.append(f"kernels at {shape}, batch {batch}: {median}")

    def whole_jobs(folder: Path) -> None:
        data, weights = folder / "data", f"--weights={args.weights}"
        ssafl("synth.txt", 0.05, "synth", data)
        peer = [sys.executable, HERE / "pytorch_ssafl.py", data, weights, f"--rounds={args.rounds}"]
        ours = ["train", data, "--preset=paper", weights, f"--out={folder / 'run'}", "--force"]
        shortened = [*ours, f"--set=pretrain.rounds={args.rounds}"]
        ssafl("warm-up.txt", 0.1, *ours, "--set=pretrain.rounds=1")
        for name, (text, seconds) in [
            (f"{args.rounds} rounds, ssafl", ssafl("short.txt", 0.05, *shortened)),
            (f"{args.rounds} rounds, PyTorch", run("pytorch.txt", 0.1, *peer)),
            ("500 rounds, ssafl", ssafl("paper.txt", 0.3, *ours)),
        ]:
            notes.append(f"--preset paper, {name}: {f'{seconds:.0f} s' if text else 'not done'}")

    def first() -> None:
        lines = ssafl("selftest.txt", 0.13, "selftest")[0].splitlines()
        notes.extend(f"selftest: {it}" for it in lines if "passed" in it or "FAILED" in it)
        with tempfile.TemporaryDirectory() as folder:
            whole_jobs(Path(folder))
        kernels()

    summary = "\n".join([*compare(args, first), "", *notes])
    (args.out / "summary.md").write_text(summary + "\n")
    print(summary)


if __name__ == "__main__":
    main()
