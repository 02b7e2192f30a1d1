"""Accuracy of `ssafl train` on real pictures that are laid out as unlike substations.

    python benches/substations.py target/release/ssafl GIS one-defect healthy --seeds 0 1 2

GIS holds CLASS/SOURCE_N.png. docs/accuracy.md names the pictures and describes the cases.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Sites = Callable[[Path], str]
Diagnoses = dict[Path, dict[str, Any]]
DEFECTS = ["corona", "floating", "particle", "void"]
MISTAKES = {
    "all as noise": dict.fromkeys(DEFECTS, "noise"),
    "two swapped": {"corona": "void", "void": "corona"},
}


@dataclass
class Split:
    labelled: list[Path]
    unlabelled: list[Path]
    test: list[Path]


def source(path: Path) -> str:
    return path.stem.split("_")[0]


def number(path: Path) -> int:
    return int(path.stem.split("_")[-1])


def label(path: Path) -> str:
    return path.parent.name


def one_defect(path: Path) -> str:
    kind = path.parent.name
    return DEFECTS[int(source(path)[-1]) % 4] if kind == "noise" else kind


LAYOUTS: dict[str, Sites] = {
    "pooled": lambda path: "all",
    "even": lambda path: str(number(path) % 4),
    "one-defect": one_defect,
    "healthy": lambda path: str(number(path) % 8 if path.parent.name == "noise" else 0),
    "sources": source,
}


def thirds(files: list[Path], seed: int, labels: int | None = None, by: Sites = source) -> Split:
    """Tests on a third of each source, and labels half of the rest or so many."""
    groups, split = defaultdict(list), Split([], [], [])
    for path in files:
        groups[path.parent.name, by(path)].append(path)
    for key, paths in groups.items():
        random.Random(f"{seed}{key}").shuffle(paths)
        tested = len(paths) // 3
        labelled = tested + (labels or (len(paths) - tested + 1) // 2)
        split.test += paths[:tested]
        split.labelled += paths[tested:labelled]
        split.unlabelled += paths[labelled:]
    return split


def link(paths: Iterable[Path], folder: Callable[[Path], Path]) -> None:
    for path in paths:
        folder(path).mkdir(parents=True, exist_ok=True)
        (folder(path) / f"{path.parent.name}-{path.name}").symlink_to(path.resolve())


@dataclass
class Trainer:
    binary: Path
    flags: list[str]

    def run(self, *arguments: str | Path) -> str:
        done = subprocess.run(
            [self.binary, *arguments], check=False, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        return done.stdout

    def answers(self, split: Split, sites: Sites, filed_as: Sites = label) -> Diagnoses:
        """The trained model's, for each test recording."""
        with tempfile.TemporaryDirectory() as name:
            data, run = Path(name, "data"), Path(name, "run")
            link(split.labelled, lambda path: data / f"site-{sites(path)}" / filed_as(path))
            link(split.unlabelled, lambda path: data / f"site-{sites(path)}" / "unlabeled")
            self.run("train", data, "--out", run, "--holdout", "0", *self.flags)
            return self.diagnose(run, split.test)

    def diagnose(self, model: str | Path, paths: list[Path]) -> Diagnoses:
        rows = json.loads(self.run("diagnose", model, *paths, "--json"))
        return {Path(row["file"]): row for row in rows}


def balanced(answers: Diagnoses) -> float:
    right = defaultdict(list)
    for path, answer in answers.items():
        # These labels do not tell surface discharge from a void.
        right[label(path)].append(answer["class"].replace("surface", "void") == label(path))
    return statistics.mean(map(statistics.mean, right.values()))


def held_out(trainer: Trainer, files: list[Path], seed: int) -> dict[str, float]:
    """Tests on the odd sources after training on the even ones, and the reverse."""
    answers: Diagnoses = {}
    for odd in (0, 1):
        known = [path for path in files if int(source(path)[-1]) % 2 == odd]
        random.Random(seed).shuffle(known)
        split = Split(known[::2], known[1::2], sorted(set(files) - set(known)))
        answers |= trainer.answers(split, LAYOUTS["even"])
    untouched = trainer.diagnose("builtin", files)
    return {"held out": balanced(answers), "built-in": balanced(untouched)}


def few_labels(trainer: Trainer, files: list[Path], seed: int) -> dict[str, float]:
    split = thirds(files, seed, labels=2)
    without = Split(split.labelled, [], split.test)
    return {
        "two labels": balanced(trainer.answers(split, one_defect)),
        "without unlabelled": balanced(trainer.answers(without, one_defect)),
        "pooled": balanced(trainer.answers(split, LAYOUTS["pooled"])),
        "pooled without unlabelled": balanced(trainer.answers(without, LAYOUTS["pooled"])),
    }


def unlike(trainer: Trainer, folders: list[Path], seed: int) -> dict[str, float]:
    """Each folder of CLASS/file is a site, which trains with the others and then alone."""
    splits = [thirds(sorted(it.glob("*/*")), seed, by=lambda _: "") for it in folders]
    whole = Split([], [], [])
    for split in splits:
        whole.labelled += split.labelled
        whole.unlabelled += split.unlabelled
        whole.test += split.test
    together, scores = trainer.answers(whole, lambda path: path.parents[1].name), {}
    for folder, split in zip(folders, splits):
        scores[folder.name] = balanced({path: together[path] for path in split.test})
        scores[f"{folder.name} alone"] = balanced(trainer.answers(split, LAYOUTS["pooled"]))
    return scores


def mislabelled(trainer: Trainer, files: list[Path], seed: int) -> dict[str, float]:
    """One of four sites files everything as noise, or swaps two defects."""
    sites, scores = LAYOUTS["even"], {}
    for name, wrong in MISTAKES.items():
        filed = {path: label(path) for path in files}
        filed |= {path: wrong.get(label(path), label(path)) for path in files if sites(path) == "0"}
        answers = trainer.answers(thirds(files, seed), sites, filed.__getitem__)
        verdicts = [answer["verdict"] for path, answer in answers.items() if label(path) != "noise"]
        scores[name] = balanced(answers)
        scores[f"{name}, defects as defect"] = verdicts.count("defect") / len(verdicts)
    return scores


def compare(
    trainer: Trainer, files: list[Path], seed: int, layout: str, methods: list[str]
) -> dict[str, float]:
    """`ssafl compare`. Every site is tested on every class, also where it ends with its own model."""
    split, sites = thirds(files, seed), LAYOUTS[layout]
    names = sorted(set(map(sites, files)))
    with tempfile.TemporaryDirectory() as name:
        data, test, out = (Path(name, part) for part in ("data", "test", "out"))
        link(split.labelled + split.unlabelled, lambda it: data / f"site-{sites(it)}" / label(it))
        link(split.test, lambda it: test / f"site-{names[number(it) % len(names)]}" / label(it))
        flags = ["--test", str(test), "--out", str(out), "--seeds=1", "--json", *trainer.flags]
        flags += [f"--methods={method}" for method in methods]
        found = json.loads(trainer.run("compare", data, *flags))["methods"]
    return {it["method"]: it["balanced_accuracy"]["mean"] for it in found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("pictures", type=Path)
    studies = {"few": few_labels, "held-out": held_out, "mislabelled": mislabelled}
    comparisons = ["compare-even", "compare-one-defect"]
    parser.add_argument("cases", nargs="+", choices=[*LAYOUTS, *studies, "unlike", *comparisons])
    parser.add_argument("--others", nargs="+", type=Path, default=[], help="sites for unlike")
    parser.add_argument("--methods", nargs="+", default=[], help="for the comparisons")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    files = sorted(args.pictures.glob("*/*.png"))
    for case in args.cases:
        scores = defaultdict(list)
        for seed in args.seeds:
            flags = [f"--set={setting}" for setting in (f"seed={seed}", *args.set)]
            trainer = Trainer(args.binary, flags)
            if case in LAYOUTS:
                found = {case: balanced(trainer.answers(thirds(files, seed), LAYOUTS[case]))}
            elif case == "unlike":
                found = unlike(trainer, [args.pictures, *args.others], seed)
            elif case in comparisons:
                found = compare(trainer, files, seed, case.removeprefix("compare-"), args.methods)
            else:
                found = studies[case](trainer, files, seed)
            for name, score in found.items():
                scores[name].append(score)
        for name, each in scores.items():
            seeds = ", ".join(f"{score:.3f}" for score in each)
            print(f"{name}: {statistics.mean(each):.3f} ({seeds})", flush=True)


if __name__ == "__main__":
    main()
