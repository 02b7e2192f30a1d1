"""Measures `ssafl watch` on Linux: its delay, its memory, its idle load, and what kills lose.

    python benches/watch.py target/release/ssafl [--files 100000] [--share WRITTEN MOUNTED]

The files are hard links to 200 simulated 3600 x 128 recordings, from 1,000 sensors and in one
folder. With --share, they are written into one empty folder and watched through its mount.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

SENSORS = 1000
IDLE_SECONDS = 30
KILLS = 50


class Watch:
    """A running watch, with the time at which each of its rows came."""

    def __init__(self, binary: Path, folder: Path, state: Path, *flags: str) -> None:
        named = "--name-pattern={group}_{date}"
        words = [str(binary), "watch", "builtin", str(folder), f"--state={state}", "--json", named]
        self.child = subprocess.Popen(
            [*words, *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.answered: dict[str, float] = {}
        self.rows: list[tuple[str, str, str]] = []
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self) -> None:
        for line in self.child.stdout or []:
            row = json.loads(line)
            name = Path(row["file"]).name
            self.rows.append((row["id"], name, row.get("event", "answer")))
            self.answered.setdefault(name, time.monotonic())

    def started(self) -> "Watch":
        next(line for line in self.child.stderr or [] if line.startswith("watching"))
        return self

    def wait_for(self, files: int) -> None:
        while len(self.answered) < files:
            assert self.child.poll() is None, "the watch has ended"
            time.sleep(0.02)

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.child.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()
        self.reader.join()


def name(number: int) -> str:
    date = datetime.fromisoformat("2025-01-01") + timedelta(minutes=number // SENSORS)
    return f"s{number % SENSORS:03}_{date:%Y%m%d-%H%M}.npy"


def link(recordings: list[Path], folder: Path, numbers: range) -> None:
    for number in numbers:
        os.link(recordings[number % len(recordings)], folder / name(number))


def delays(watch: Watch, recordings: list[Path], folder: Path, first: int) -> str:
    found = []
    for number in range(first, first + 20):
        time.sleep(random.uniform(0, 0.25))
        known = len(watch.answered)
        (folder / name(number)).write_bytes(random.choice(recordings).read_bytes())
        written = time.monotonic()
        watch.wait_for(known + 1)
        found.append(watch.answered[name(number)] - written)
    return f"{statistics.median(found):.2f} s in the median of 20, at most {max(found):.2f} s"


def volume(binary: Path, recordings: list[Path], folders: list[Path], files: int) -> None:
    (written, watched), state = folders, Path(tempfile.mkdtemp(dir=recordings[0].parents[3]))
    link(recordings, written, range(files))
    began, watch = time.monotonic(), Watch(binary, watched, state).started()
    watch.wait_for(files)
    seconds, cpu = time.monotonic() - began, watch.cpu_seconds()
    print(f"{files:,} files that were there: {seconds:.1f} s, {cpu:.1f} s of CPU time")
    print("delay from the last byte:", delays(watch, recordings, written, files))
    time.sleep(3)
    cpu = watch.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    print(f"idle: {100 * (watch.cpu_seconds() - cpu) / IDLE_SECONDS:.2f}% of a core")
    print(f"peak memory: {watch.megabytes():.0f} MB")
    watch.kill()
    watch = Watch(binary, watched, state).started()
    size = sum(file.stat().st_blocks for file in state.iterdir()) * 512 / 1e6
    print(f"restart: {watch.cpu_seconds():.1f} s of CPU time; the state takes {size:.0f} MB")
    watch.kill()


def kills(binary: Path, recordings: list[Path], work: Path) -> None:
    (folder := work / "killed").mkdir()
    rows, each = [], 60
    for kill in range(KILLS):
        watch = Watch(binary, folder, work / "state")
        link(recordings, folder, range(kill * each, (kill + 1) * each))
        time.sleep(random.uniform(0, 1.2))
        watch.kill()
        rows += watch.rows
    last = Watch(binary, folder, work / "state", "--once")
    last.reader.join()
    rows += last.rows
    ids = Counter((file, kind) for _, file, kind in set(rows))
    missed = KILLS * each - sum(kind == "answer" for _, kind in ids)
    print(
        f"{KILLS} kills over {KILLS * each} files: {missed} missed; {len(rows) - len(ids)} rows"
        f" repeated, {ids.total() - len(ids)} of them with another id"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda text: Path(text).resolve())
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--share", type=Path, nargs=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.share and arguments.share[0].parent) as scratch:
        work = Path(scratch)
        subprocess.run([arguments.binary, "synth", work / "data", "--balanced=10"], check=True)
        recordings = sorted(work.glob("data/*/*/*.npy"))
        (work / "in").mkdir()
        volume(arguments.binary, recordings, arguments.share or [work / "in"] * 2, arguments.files)
        if not arguments.share:
            kills(arguments.binary, recordings, work)


if __name__ == "__main__":
    main()
