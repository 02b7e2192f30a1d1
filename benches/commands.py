"""Times every command and both library levels, on a small input and on ten times the usual one.

    cargo build --release --bins --examples
    python benches/commands.py target/release

Needs nats-server and 9 GB of temporary space. Prints a table of seconds, each with its peak memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Recordings of each site and class, and the batch of a benchmark.
SIZES = [(10, 4), (925, 320)]
# The schedule does not depend on the data, and `bench model` times its steps.
SHORT = "--set=pretrain.rounds=4 --set=downstream.rounds=4"
COMPARED = "--seeds=1 --methods=default,nearest-neighbours"
ONCE = [
    "ssafl synth data --balanced={size}",
    "ssafl inspect data",
    "ssafl weights --out=small.safetensors",
    "ssafl devices",
    "ssafl completions bash",
    "ssafl fleet init large --host=127.0.0.1 --sites={sites}",
    "ssafl fleet add large late",
    "ssafl fleet revoke large late",
    "ssafl fleet init fleet --host=127.0.0.1:4311 --sites=one",
    "ssafl selftest",
    "ssafl bench kernels --batch={batch}",
    "examples/throughput {batch}",
]
# Commands with a & between them run side by side.
ON_EACH_DEVICE = [
    f"ssafl demo {SHORT}",
    f"ssafl train data --out=run --force {SHORT}",
    "ssafl evaluate run data",
    "ssafl diagnose run data",
    "ssafl diagnose run data --report",
    f"ssafl compare data --out=compared --force {COMPARED} {SHORT}",
    "ssafl bench model --batch={batch}",
    (
        f"ssafl fleet serve fleet --out=hub --force --keep-updates {SHORT}"
        " & ssafl fleet join fleet/sites/one data/site-1 --out=one --force"
    ),
]
AFTERWARDS = [
    "ssafl fleet status fleet",
    "ssafl fleet replay hub",
    "ssafl export run --onnx=model.onnx",
    # Without a real GPU, the first of each pair runs on the CPU.
    "examples/federation data",
    "examples/federation data llvmpipe",
    "examples/diagnose run data",
    "examples/diagnose run data llvmpipe",
]


def measure(programs: Path, line: str, work: str) -> str:
    program, *words = line.split()
    began, quiet = time.monotonic(), subprocess.DEVNULL
    child = subprocess.Popen([programs / program, *words], cwd=work, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    figures = f"{time.monotonic() - began:.2f} s, {usage.ru_maxrss // 1024:,} MiB"
    print(line, figures, file=sys.stderr)
    return "failed" if status else figures


def measure_together(programs: Path, line: str, work: str) -> str:
    with ThreadPoolExecutor() as pool:
        return "; ".join(pool.map(lambda one: measure(programs, one, work), line.split(" & ")))


def main(programs: Path) -> None:
    on = [f"{line} --device={device}" for device in ["cpu", "gpu"] for line in ON_EACH_DEVICE]
    lines, columns = ONCE + on + AFTERWARDS, []
    for size, batch in SIZES:
        sites = ",".join(f"site-{number}" for number in range(max(4, size // 5)))
        with tempfile.TemporaryDirectory() as work:
            filled = [line.format(size=size, batch=batch, sites=sites) for line in lines]
            columns.append([measure_together(programs, line, work) for line in filled])
    print("| Command |", *(f"{20 * size:,} recordings, batch {batch} |" for size, batch in SIZES))
    print("|---" * (1 + len(SIZES)) + "|")
    for line, *cells in zip(lines, *columns, strict=True):
        print(f"| `{line}` |", *(f"{cell} |" for cell in cells))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
