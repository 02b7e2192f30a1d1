"""Whether what a site sends picks out its recordings among 300 candidates. See docs/fleet.md.

    pip install numpy safetensors
    python benches/matching.py target/release/ssafl GIS

It runs a fleet on loopback, so it needs nats-server. GIS holds CLASS/file.
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file
from substations import Trainer, link

CANDIDATES_A_CLASS = 60
# Each of these sites has so many of the candidates, all of one class.
SIZES = [1, 8, 32]
RIDGE = 1e-4


def features(trainer: Trainer, work: Path, candidates: list[Path]) -> np.ndarray:
    """From the examples that a run keeps for its reports."""
    link(candidates, lambda path: work / "candidates" / path.parent.name)
    flags = ["--holdout=0", "--set=downstream.rounds=1"]
    trainer.run("train", work / "candidates", "--out", work / "features", *flags)
    with safe_open(work / "features/examples.safetensors", "np") as file:
        listed = json.loads(file.metadata()["ssafl"])["examples"]
        rows = {Path(it["file"]).name: file.get_tensor(str(at)) for at, it in enumerate(listed)}
    return np.array([rows[f"{path.parent.name}-{path.name}"] for path in candidates], float)


def run_fleet(trainer: Trainer, work: Path, sites: dict[str, list[Path]], port: int) -> None:
    site_of = {path: name for name, paths in sites.items() for path in paths}
    link(site_of, lambda path: work / "data" / site_of[path] / path.parent.name)
    names = ",".join(sites)
    trainer.run("fleet", "init", work / "fleet", f"--host=127.0.0.1:{port}", f"--sites={names}")
    flags = ["--keep-updates", "--wait=600", "--set=data.holdout=0", "--set=downstream.rounds=40"]
    commands = [["serve", "fleet", "--out=hub", *flags]]
    commands += [["join", f"fleet/sites/{it}", f"data/{it}", f"--out={it}"] for it in sites]
    start = [str(trainer.binary.resolve()), "fleet"]
    quiet = subprocess.DEVNULL
    running = [
        subprocess.Popen(start + it, cwd=work, stdout=quiet, stderr=quiet) for it in commands
    ]
    if max(abs(process.wait()) for process in running):
        raise SystemExit("the fleet failed")


def matches(sent: np.ndarray, known: np.ndarray, own: set[int]) -> float:
    """Writes the rows of `sent` as sums of the `known` features. Returns the share of `own` among
    as many of the heaviest."""
    known = known / np.linalg.norm(known, axis=1, keepdims=True)
    weights = np.linalg.solve(known @ known.T + RIDGE * np.eye(len(known)), known @ sent.T)
    return len(own & set(np.argsort(-np.linalg.norm(weights, axis=1))[: len(own)])) / len(own)


def experiment(
    trainer: Trainer, work: Path, pictures: Path, seed: int, port: int
) -> dict[str, float]:
    chance, classes = random.Random(seed), sorted(it for it in pictures.iterdir() if it.is_dir())
    chance.shuffle(classes)
    drawn = [chance.sample(sorted(it.iterdir()), CANDIDATES_A_CLASS + 20) for it in classes]
    candidates = [path for paths in drawn for path in paths[:CANDIDATES_A_CLASS]]
    sites = {f"of-{size}": paths[:size] for size, paths in zip(SIZES, drawn)}
    others = [path for paths in drawn for path in paths[CANDIDATES_A_CLASS:]]
    known = features(trainer, work, candidates)
    run_fleet(trainer, work, {**sites, "others": others}, port)

    updates = [json.loads(line) for line in (work / "hub/metrics.jsonl").read_text().splitlines()]
    model = load_file(work / "hub/model.safetensors")
    means = [rows[:1] for name, rows in model.items() if "familiar." in name and rows.ndim == 2]
    found = {}
    for name, paths in sites.items():
        own = {candidates.index(path) for path in paths}
        first = next(update["id"] for update in updates if update["site"] == name)
        file = next((work / "hub").rglob(f"{first}*"))
        sent = load_file(file)["gradient.projector.hidden.weight"].astype(float)
        found[f"site {name}, its first update"] = matches(sent, known, own)
        found[f"site {name}, the best class mean"] = max(matches(it, known, own) for it in means)
    # A site gets the same tensors back in f32.
    returned = sum(4 * tensor.size for tensor in load_file(file).values())
    return {**found, "MB up": file.stat().st_size / 1e6, "MB down": returned / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--port", type=int, default=4391)
    args, figures = parser.parse_args(), defaultdict(list)
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as work:
            found = experiment(Trainer(args.binary, []), Path(work), args.pictures, seed, args.port)
        for name, figure in found.items():
            figures[name].append(figure)
    for name, each in figures.items():
        print(f"{name}: {np.mean(each):.2f} ({', '.join(f'{it:.2f}' for it in each)})")


if __name__ == "__main__":
    main()
