"""Scores the built-in model. Needs numpy and matplotlib.

python benches/builtin.py SSAFL sequences FOLDER   a folder from `ssafl synth --balanced N`
python benches/builtin.py SSAFL pictures FOLDER    CLASS/SOURCE_*.png, in two halves by source
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.image import imsave

Answer = dict[str, Any]
Diagnose = Callable[..., list[Answer]]
OVERLAYS = 1000
MAPS = ["jet", "viridis", "Greys", "Blues", "hot_r"]


def counts(sequence: np.ndarray) -> np.ndarray:
    """Pulses by level and phase bin."""
    table = np.stack([np.bincount(column, minlength=256) for column in sequence.T], axis=1)
    table[0] = 0
    return table


def write_picture(path: Path, sequence: np.ndarray, colour_map: str) -> None:
    shades = np.log1p(counts(sequence))
    colours = colormaps[colour_map](0.25 + 0.75 * shades / shades.max())
    colours[shades == 0] = 1.0
    imsave(path, colours[::-1].repeat(3, axis=1))


def balanced(pairs: Iterable[tuple[Any, Any]]) -> float:
    """The mean recall over (true, found) pairs."""
    table = Counter(pairs)
    totals = Counter(true for true, _ in table.elements())
    return float(np.mean([table[true, true] / total for true, total in totals.items()]))


def print_scores(name: str, labels: list[str], answers: list[Answer]) -> None:
    def likeliest(answer: Answer) -> str:
        shares = dict(answer["probabilities"])
        shares["void"] += shares.pop("surface", 0.0)
        return max(shares, key=shares.__getitem__)

    pairs = list(zip(labels, map(likeliest, answers), strict=True))
    is_noise = [(true == "noise", found == "noise") for true, found in pairs]
    verdicts = Counter(
        (true == "noise", answer["verdict"]) for true, answer in zip(labels, answers, strict=True)
    )
    noise = labels.count("noise")
    print(
        f"{name}: balanced accuracy {balanced(pairs):.3f}, "
        f"defect against noise {balanced(is_noise):.3f}, "
        f"missed {verdicts[False, 'no_defect']} of {len(labels) - noise}, "
        f"false alarms {verdicts[True, 'defect']} of {noise}, "
        f"review {(verdicts[False, 'review'] + verdicts[True, 'review']) / len(labels):.3f}"
    )


def pictures(diagnose: Diagnose, folder: Path) -> None:
    answers = diagnose(folder)
    paths = [Path(answer["file"]) for answer in answers]
    labels = [path.parent.name for path in paths]
    sources = [path.name.split("_")[0] for path in paths]
    for name, kept in [("even sources", [0]), ("odd sources", [1]), ("all", [0, 1])]:
        half = [at for at, it in enumerate(sources) if int(re.sub(r"\D", "", it)) % 2 in kept]
        print_scores(name, [labels[at] for at in half], [answers[at] for at in half])
    groups = list(zip(labels, sources, strict=True))
    for group in sorted(set(groups)):
        own = (answer for answer, it in zip(answers, groups, strict=True) if it == group)
        print(*group, dict(Counter(answer["class"] for answer in own)))


def sequences(diagnose: Diagnose, folder: Path) -> None:
    answers = diagnose(folder)
    paths = [Path(answer["file"]) for answer in answers]
    labels = [path.parent.name for path in paths]
    print_scores("as they are", labels, answers)
    defects = [at for at, label in enumerate(labels) if label != "noise"]
    print(
        f"a second source named: {np.mean([len(answers[at]['sources']) > 1 for at in defects]):.3f}"
    )

    def written(items: Iterable, write: Callable[[Path, Any], None], *flags: str) -> list[Answer]:
        with tempfile.TemporaryDirectory() as scratch:
            for number, item in enumerate(items):
                write(Path(scratch) / f"{number:05}", item)
            return diagnose(scratch, *flags)

    def saved(change: Callable[[np.ndarray], np.ndarray], *flags: str) -> list[Answer]:
        return written(paths, lambda out, path: np.save(out, change(np.load(path))), *flags)

    def draw(out: Path, path: Path) -> None:
        write_picture(out.with_suffix(".png"), np.load(path), MAPS[int(out.name) % len(MAPS)])

    changes = {
        "a pattern": saved(counts, "--kind=pattern"),
        "a picture": written(paths, draw),
        "half the length": saved(lambda levels: levels[: len(levels) // 2]),
        "a gain of 0.5": saved(lambda levels: levels // 2),
        "a gain of 2": saved(lambda levels: levels + np.minimum(levels, 255 - levels)),
    }
    for name, changed in changes.items():
        differ = [a["class"] != b.get("class") for a, b in zip(answers, changed, strict=True)]
        refused = np.mean(["error" in answer for answer in changed])
        print(f"another class as {name}: {np.mean(differ):.3f}, with {refused:.3f} refused")

    drawn = np.random.default_rng(0).choice(defects, (10 * OVERLAYS, 2))
    pairs = [(a, b) for a, b in drawn if labels[a] != labels[b]][:OVERLAYS]
    overlaid = written(
        pairs, lambda out, pair: np.save(out, np.maximum(*(np.load(paths[at]) for at in pair)))
    )
    names = [sorted(labels[at] for at in pair) for pair in pairs]
    right = np.array(
        [sorted(it["sources"]) == own for it, own in zip(overlaid, names, strict=True)]
    )
    print(f"sources exactly right in overlays: {right.mean():.3f}")
    for kind in sorted(set(map(tuple, names))):
        print(" ", *kind, f"{right[[tuple(it) == kind for it in names]].mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("data", choices=["sequences", "pictures"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--run", default="builtin")
    arguments = parser.parse_args()

    def diagnose(path: Path | str, *flags: str) -> list[Answer]:
        command = [arguments.binary, "diagnose", arguments.run, path, "--json", *flags]
        # A refused file is an answer with an error, and makes the command fail.
        return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)

    {"sequences": sequences, "pictures": pictures}[arguments.data](diagnose, arguments.folder)


if __name__ == "__main__":
    main()
