"""Draws simulated recordings with matplotlib in varied styles, and scores how they are read.

    python benches/screenshots.py target/release/ssafl OUT [--seed N] [--count N]

Needs numpy and matplotlib. The pictures stay in OUT. Prints how many get their recording's class
from the built-in model, and how many defects pass as no_defect.
"""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

THEMES = ["default", "default", "dark_background", "dark_background", "ggplot", "bmh"]
MAPS = ["jet", "viridis", "hot", "turbo", "inferno", "plasma", "Blues", "YlOrRd", "gray_r", "cool"]
SINES = ["red", "gray", "tab:green", "tab:orange"]


def choose_style(random: Random) -> dict[str, Any]:
    return {
        "theme": random.choice(THEMES),
        "marks": random.choice(["histogram", "histogram", "coloured dots", "dots"]),
        "map": random.choice(MAPS),
        "log": random.random() < 0.6,
        "masked": random.random() < 0.7,
        "frame": random.choice(["box", "box", "two sides", "none", "no axes"]),
        "grid": random.choice([None, None, "-", "--", ":"]),
        "sine": random.choice([None, None, "-", "-", "--"]),
        "legend": random.random() < 0.25,
        "bar": random.random() < 0.5,
        "format": random.choice(["png", "jpg"]),
        "inches": (random.uniform(5, 10), random.uniform(3.5, 6)),
        "dpi": random.choice([80, 100, 100, 150]),
    }


def draw_pulses(
    axes: Axes, levels: np.ndarray, style: dict[str, Any], random: Random
) -> ScalarMappable | None:
    bins = levels.shape[1]
    cycle, column = np.nonzero(levels)
    phase, level = (column + 0.5) * 360 / bins, levels[cycle, column]
    norm = LogNorm() if style["log"] else Normalize()
    if style["marks"] == "dots":
        axes.scatter(phase, level, s=random.uniform(2, 8), alpha=random.uniform(0.3, 1), lw=0)
        return None
    rows = random.choice([64, 128, 256]) if style["marks"] == "histogram" else 256
    counts = np.histogram2d(level, phase, (rows, bins), [(0, 256), (0, 360)])[0]
    if style["marks"] == "coloured dots":
        y, x = np.nonzero(counts)
        order = np.argsort(counts[y, x])
        y, x = y[order], x[order]
        size = random.uniform(3, 10)
        return axes.scatter(
            (x + 0.5) * 360 / bins, y, size, counts[y, x], cmap=style["map"], norm=norm, lw=0
        )
    if style["masked"]:
        counts = np.ma.masked_equal(counts, 0)
    elif style["log"]:
        counts, norm = np.log1p(counts), Normalize()
    return axes.imshow(
        counts, style["map"], norm, aspect="auto", origin="lower", extent=(0, 360, 0, 256)
    )


def draw(levels: np.ndarray, path: Path, style: dict[str, Any], random: Random) -> None:
    with plt.style.context(style["theme"]):
        figure, axes = plt.subplots(figsize=style["inches"], layout="tight")
        colours = draw_pulses(axes, levels, style, random)
        axes.set(xlim=(0, 360), ylim=(0, 256))
        if style["sine"]:
            phase = np.arange(361)
            wave = 128 + random.uniform(60, 125) * np.sin(np.radians(phase))
            colour, width = random.choice(SINES), random.uniform(0.8, 2)
            axes.plot(phase, wave, style["sine"], color=colour, lw=width, label="Voltage")
        if style["frame"] == "no axes":
            figure.set_layout_engine("none")
            axes.set_position((0, 0, 1, 1))
            axes.set_axis_off()
        else:
            axes.set(xlabel="Phase (deg)", ylabel="Amplitude", title=f"Bay {random.randint(1, 40)}")
            if random.random() < 0.5:
                axes.set_xticks(range(0, 361, random.choice([45, 60, 90])))
            hidden = {"two sides": ["top", "right"], "none": list(axes.spines)}
            for side in hidden.get(style["frame"], []):
                axes.spines[side].set_visible(False)
            axes.grid(False)
            if style["grid"]:
                axes.grid(linestyle=style["grid"], alpha=random.uniform(0.3, 1))
            if style["legend"] and style["sine"]:
                axes.legend(loc="upper right")
            if style["bar"] and colours:
                figure.colorbar(colours, label="Pulses")
        options = {"quality": random.randint(70, 95)} if style["format"] == "jpg" else None
        figure.savefig(path, dpi=style["dpi"], pil_kwargs=options)
        plt.close(figure)


def diagnose(ssafl: str, files: list[Path]) -> list[dict[str, Any]]:
    command = [ssafl, "diagnose", "builtin", "--json", *map(str, files)]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def draw_all(ssafl: str, out: Path, seed: int, count: int) -> list[tuple[Path, Path]]:
    """Each recording with its picture."""
    command = [
        ssafl,
        "synth",
        str(out / "recordings"),
        f"--balanced={-(-count // 20)}",
        f"--seed={seed}",
    ]
    subprocess.run(command, check=True)
    random, pairs = Random(seed), []
    recordings = sorted((out / "recordings").rglob("*.npy"))
    for number, recording in enumerate(random.sample(recordings, count)):
        style = choose_style(random)
        picture = out / f"{number:03}.{style['format']}"
        draw(np.load(recording), picture, style, random)
        picture.with_suffix(".json").write_text(json.dumps({"of": str(recording), **style}))
        pairs.append((recording, picture))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ssafl")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200)
    args = parser.parse_args()
    recordings, pictures = zip(*draw_all(args.ssafl, args.out, args.seed, args.count))
    answers = [diagnose(args.ssafl, list(files)) for files in (recordings, pictures)]
    outcomes: Counter[str] = Counter()
    for recording, own, drawn in zip(recordings, *answers, strict=True):
        label = recording.parent.name
        if "error" in drawn:
            outcomes["refused"] += 1
        elif drawn["class"] == own["class"]:
            outcomes["the class that the recording itself gets"] += 1
        else:
            outcomes[f"another class, with the verdict {drawn['verdict']}"] += 1
        outcomes["the class that was simulated"] += drawn.get("class") == label
        outcomes["defects"] += label != "noise"
        outcomes["defects that pass"] += label != "noise" and drawn.get("verdict") == "no_defect"
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:4}  {outcome}")


if __name__ == "__main__":
    main()
