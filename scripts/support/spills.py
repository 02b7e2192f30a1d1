"""spills.py DUMP COMMAND...: sums up the statistics that COMMAND prints for a dump's shaders."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

# Each driver's names for registers, spills, and what shows its occupancy.
NAMES = [
    ("Number of GPRs", "Spills to memory", "Max warps/SM"),
    ("VGPRs", "Spilled VGPRs", "Subgroups per SIMD"),
    ("Max live registers", "Spills", "Max dispatch width"),
    ("GPRs", "Spills", "Threads"),
]


def summary(folder: Path, job: str, command: list[str]) -> str:
    dispatches = json.loads((folder / f"{job}.json").read_text())["dispatches"]
    layers = [it for it in dispatches if it["macs"]]
    ids = sorted({it["id"] for it in layers})
    files = [str(folder / f"{name}.wgsl") for name in ids]
    lines = subprocess.check_output([*command, *files], text=True).splitlines()
    found = dict(zip(ids, map(json.loads, lines), strict=True))
    registers, spills, occupancy = next(it for it in NAMES if it[0] in found[ids[0]])
    spilling = sum(it["macs"] for it in layers if found[it["id"]][spills])
    share = spilling / sum(it["macs"] for it in layers)
    used, resident = ([it[name] for it in found.values()] for name in (registers, occupancy))
    return (
        f"{job}: {len(dispatches)} dispatches; {share:.1%} of multiply-adds in spilling shaders; "
        f"{registers} up to {max(used)}; {occupancy} {statistics.median_low(resident)} (median)"
    )


if __name__ == "__main__":
    for name in ("train", "infer"):
        print(summary(Path(sys.argv[1]), name, sys.argv[2:]), flush=True)
