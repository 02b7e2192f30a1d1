"""Runs the programs that are compared, one at a time.

A shared host's speed changes within seconds. So the contenders take many short turns, and each gets
the geometric mean of its turns. The ratio of two such means is the mean of the turns' ratios.
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

# A peer below this share of the fastest peer's speed takes no further turns.
STILL_IN_THE_RACE = 0.5

Rate = dict[str, Any]


def limited(command: list[str], deadline: float) -> list[str]:
    return ["timeout", f"{max(deadline - time.monotonic(), 0) + 0.1:.1f}", *command]


def complain(command: list[str], status: int, errors: str) -> None:
    last = errors.strip().splitlines()[-2:]
    print(f"status {status} from {' '.join(command)}", *last, sep="\n  ", file=sys.stderr)


def output(command: list[str], deadline: float) -> str:
    """What the command printed before it ended, failed or was stopped."""
    if deadline <= time.monotonic():
        return ""
    done = subprocess.run(limited(command, deadline), capture_output=True, text=True, check=False)
    if done.returncode:
        complain(command, done.returncode, done.stderr)
    return done.stdout


class Contender(ABC):
    def __init__(self, command: list[str], deadline: float) -> None:
        self.command, self.deadline = command, deadline

    @abstractmethod
    def turn(self) -> str:
        """Its rate as JSON, or nothing if it failed."""

    def close(self) -> None:
        """Ends what is left of it."""


class Restarted(Contender):
    """Starts anew for each turn."""

    def turn(self) -> str:
        return output(self.command, self.deadline)


class Resident(Contender):
    """A Python peer, which is slow to start. It is paused between turns, since idle threads spin."""

    process: subprocess.Popen[str] | None = None

    def turn(self) -> str:
        if self.process is None:
            self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
            self.process = subprocess.Popen(
                limited([*self.command, "--on-request"], self.deadline),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.errors,
                text=True,
                process_group=0,
            )
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        os.killpg(self.process.pid, signal.SIGCONT)
        line: str = self.process.stdout.readline()
        if line:
            os.killpg(self.process.pid, signal.SIGSTOP)
        else:
            status = self.process.wait()
            self.errors.seek(0)
            complain(self.command, status, self.errors.read())
        return line

    def close(self) -> None:
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def take_turns(
    ours: Contender, peers: Sequence[Contender], key: str, turns: int
) -> tuple[Rate, list[Rate]]:
    """Our rate and the peers', each with the mean of its figures under `key`."""
    rates: dict[Contender, list[Rate]] = {it: [] for it in [*peers, ours]}

    def mean(contender: Contender) -> Rate:
        figures = [rate[key] for rate in rates[contender]]
        return {**rates[contender][0], key: statistics.geometric_mean(figures)} if figures else {}

    running = list(rates)
    try:
        for _ in range(turns):
            texts = {it: it.turn() for it in running}
            running = [it for it in running if texts[it]]
            for contender in running:
                rates[contender].append(json.loads(texts[contender]))
            least = STILL_IN_THE_RACE * max((mean(it).get(key, 0) for it in peers), default=0)
            running = [it for it in running if it is ours or mean(it)[key] >= least]
    finally:
        for contender in rates:
            contender.close()
    return mean(ours), [mean(it) for it in peers]
