"""How far the default's answers can be trusted, through the command line. See docs/accuracy.md.

    pip install numpy scikit-learn pillow
    python benches/verdicts.py target/release/ssafl steady|novel [--seeds 5 6 7 8 9]
    python benches/verdicts.py target/release/ssafl field --pictures FOLDER
    python benches/verdicts.py target/release/ssafl degraded [--run RUN] --seeds 5

degraded: defects that a poor sensor or a short recording nearly hides (simulated).
steady:   calibration, and answers after turning the phase or halving the length (simulated).
novel:    each seed leaves another class out of training (simulated).
field:    real pictures of devices that training has not seen.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

CLASSES = ["corona", "floating", "noise", "particle", "void"]
CORONA_DEVICES = ["2900", "7842", "10223"]
# The share of a picture, from the bottom, that the baseline sees.
FLOOR = 0.15
# With fewer pulses above the floor, a sound sensor would hardly show a defect either.
FEWEST_PULSES = 20

Figures = dict[str, float]


def ssafl(args: argparse.Namespace, *words: object) -> str:
    command = [args.binary, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def train(args: argparse.Namespace, work: Path, data: Path, seed: int, *flags: object) -> None:
    """Holds out validation data alone, and leaves the scores on `work/test` in the run."""
    settings = [f"--set={setting}" for setting in args.set]
    fixed = ["--out", work / "run", "--test", work / "test", "--force", "--seed", seed]
    ssafl(args, "train", data, *fixed, *settings, *flags)


def diagnose(args: argparse.Namespace, work: Path, folder: str) -> list[dict[str, Any]]:
    return json.loads(ssafl(args, "diagnose", work / "run", work / folder, "--json"))


def simulate(args: argparse.Namespace, work: Path, seed: int) -> None:
    ssafl(args, "synth", work / "data", "--seed", seed)
    ssafl(args, "synth", work / "test", "--seed", seed, "--balanced", 100)


def steady(args: argparse.Namespace, work: Path, seed: int) -> Figures:
    simulate(args, work, seed)
    train(args, work, work / "data", seed)
    scores = json.loads((work / "run/evaluation.json").read_text())
    first, random = diagnose(args, work, "test"), np.random.default_rng(seed)

    def changed(alter: Callable[[np.ndarray], np.ndarray]) -> float:
        for path in sorted((work / "test").rglob("*.npy")):
            copy = work / "altered" / path.relative_to(work / "test")
            copy.parent.mkdir(parents=True, exist_ok=True)
            np.save(copy, alter(np.load(path)))
        pairs = zip(first, diagnose(args, work, "altered"), strict=True)
        return float(np.mean([a["class"] != b["class"] for a, b in pairs]))

    rates = {name: it["count"] / it["of"] for name, it in scores["rates"].items()}
    return {
        **{key: scores[key] for key in ["balanced_accuracy", "calibration_error"]},
        **rates,
        "changed_by_turning": changed(lambda x: np.roll(x, random.integers(1, 128), axis=1)),
        "changed_by_halving": changed(lambda x: x[: len(x) // 2]),
    }


def novel(args: argparse.Namespace, work: Path, seed: int) -> Figures:
    simulate(args, work, seed)
    ssafl(args, "synth", work / "known", "--seed", seed, "--labeled", 1)
    absent = CLASSES[seed % len(CLASSES)]
    hidden = {path.name for path in (work / "known").glob(f"*/{absent}/*")}
    for path in [it for it in (work / "data").rglob("*.npy") if it.name in hidden]:
        path.unlink()
    for folder in (work / "data").glob(f"*/{absent}"):
        folder.rmdir()
    train(args, work, work / "data", seed)
    answers = diagnose(args, work, "test")
    new = np.array([Path(it["file"]).parent.name == absent for it in answers])
    flagged = np.array([it["unfamiliar"] for it in answers])
    passed = np.array([it["verdict"] == "no_defect" for it in answers])
    print(f"without {absent}")
    return {
        "auroc": roc_auc_score(new, [it["novelty"] for it in answers]),
        "new_flagged": flagged[new].mean(),
        "known_flagged": flagged[~new].mean(),
        "new_as_no_defect": passed[new].mean(),
    }


def degradations(
    defect: np.ndarray, noise: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """A defect's recording as it may be spoilt. `noise` is a recording of the same site."""
    cycles, floor = len(defect), np.quantile(noise[noise > 0], 0.99)

    def shows(part: np.ndarray) -> bool:
        of_noise = np.mean(noise > floor) * part.size
        return np.sum(part > floor) - of_noise >= FEWEST_PULSES

    one_cell, large = np.zeros_like(defect), noise.copy()
    one_cell.flat[defect.argmax()] = defect.max()
    large.flat[random.choice(large.size, 10, replace=False)] = random.integers(220, 256, 10)
    yield "one_cell", one_cell
    yield "two_levels", np.minimum(defect, 1)
    yield "tenth_of_gain", defect // 10
    yield "other_range", defect
    yield "ten_large_pulses", large
    if shows(defect[:50]):
        yield "50_cycles", defect[:50]
    spell = random.integers(cycles - cycles // 100) + np.arange(cycles // 100)
    scattered = random.choice(cycles, cycles // 100, replace=False)
    for name, active in [("one_spell", spell), ("scattered_cycles", scattered)]:
        if shows(defect[active]):
            rare = noise.copy()
            rare[active] = np.maximum(noise[active], defect[active])
            yield name, rare


def degraded(args: argparse.Namespace, work: Path, seed: int) -> Figures:
    ssafl(args, "synth", work / "test", "--seed", seed, "--balanced", 25)
    if not args.run:
        ssafl(args, "synth", work / "data", "--seed", seed)
        train(args, work, work / "data", seed)

    def verdicts(folder: Path) -> np.ndarray:
        flags = ["--kind=sequence", *["--range=0,4095"] * (folder.name == "other_range")]
        answers = ssafl(args, "diagnose", args.run or work / "run", folder, "--json", *flags)
        return np.array([it["verdict"] for it in json.loads(answers)])

    random = np.random.default_rng(seed)
    for site in sorted((work / "test").glob("site-*")):
        quiet = sorted(site.glob("noise/*"))
        for at, path in enumerate(sorted(set(site.glob("*/*")) - set(quiet))):
            noise = np.load(quiet[at % len(quiet)])
            for name, levels in degradations(np.load(path), noise, random):
                (work / "spoilt" / name).mkdir(parents=True, exist_ok=True)
                np.save(work / "spoilt" / name / path.name, levels)
    passed = {it.name: verdicts(it) == "no_defect" for it in sorted((work / "spoilt").iterdir())}
    passed["all"] = np.concatenate(list(passed.values()))
    print("as no_defect:", *(f"{name} {it.sum()}/{len(it)}" for name, it in passed.items()))
    sound = verdicts(work / "test")
    noise = np.concatenate([verdicts(it) for it in (work / "test").glob("*/noise")])
    return {
        "degraded_as_no_defect": passed["all"].mean(),
        "sound_for_review": np.mean(sound == "review"),
        "sound_noise_for_review": np.mean(noise == "review"),
    }


def device(path: Path) -> str:
    return path.name.split("_")[0]


def floor(path: Path) -> np.ndarray:
    grey = np.asarray(Image.open(path).convert("L").resize((64, 64), Image.Resampling.BOX))
    return grey[-round(FLOOR * 64) :].ravel()


def field_folds(args: argparse.Namespace, work: Path, seed: int) -> Iterator[tuple[Any, ...]]:
    """For each held-out picture: its class, the diagnosis, and the baseline's class."""
    pictures = sorted(args.pictures.glob("*/*.png"))
    quiet = sorted({device(it) for it in pictures if it.parent.name == "noise"}, key=int)
    for fold, corona in enumerate(CORONA_DEVICES):
        held = {corona, *quiet[fold :: len(CORONA_DEVICES)]}
        for part in ["data", "test"]:
            shutil.rmtree(work / part, ignore_errors=True)
        for path in pictures:
            folder = work / ("test" if device(path) in held else "data") / path.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
        train(args, work, work / "data", seed, "--sites=4", "--name-pattern={group}_{date}_{n}")
        known = [it for it in pictures if device(it) not in held]
        trees = ExtraTreesClassifier(300, random_state=seed)
        trees.fit([floor(it) for it in known], [it.parent.name for it in known])
        for answer in diagnose(args, work, "test"):
            path = Path(answer["file"])
            yield path.parent.name, answer, trees.predict([floor(path)])[0]


def field(args: argparse.Namespace, work: Path, seed: int) -> Figures:
    rows = list(field_folds(args, work, seed))

    def share(verdict: str, *classes: str) -> float:
        return float(np.mean([it["verdict"] == verdict for c, it, _ in rows if c in classes]))

    return {
        "accuracy": float(np.mean([truth == it["class"] for truth, it, _ in rows])),
        "missed_defects": share("no_defect", "corona"),
        "false_alarms": share("defect", "noise"),
        "review": share("review", "corona", "noise"),
        "floor_baseline": float(np.mean([truth == guess for truth, _, guess in rows])),
    }


def main() -> None:
    studies = {study.__name__: study for study in [steady, novel, degraded, field]}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("binary", help="a release build of ssafl")
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5, 10))
    parser.add_argument("--pictures", type=Path, help="CLASS/DEVICE_DATE_CHANNEL.png")
    parser.add_argument("--run", help="for degraded: this model, in place of a newly trained one")
    parser.add_argument("--set", action="append", default=[], help="as for ssafl train")
    args, found = parser.parse_args(), []
    if args.study == "field" and not args.pictures:
        parser.error("field needs --pictures")
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as work:
            found.append(studies[args.study](args, Path(work), seed))
        print(f"seed {seed}:", *(f"{key} {x:.4f}" for key, x in found[-1].items()), flush=True)
    print("mean:", *(f"{key} {np.mean([it[key] for it in found]):.4f}" for key in found[0]))


if __name__ == "__main__":
    main()
