"""ONNX Runtime gives `diagnose`'s probabilities from an exported model. `scripts/test` runs this."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

SHORT = """
pretrain.rounds = 0
downstream = { rounds = 6, work = '4 steps', batch = 8 }
"""


def write_data(folder, count):
    random = np.random.default_rng(0)
    for number in range(count):
        site, kind = "ab"[number % 2], number % 3
        levels = random.integers(1, 40 + 20 * kind, (600, 32)) * (random.random((600, 32)) < 0.1)
        levels[:, : 8 * kind] //= 3
        path = folder / site / ["corona", "noise", "void"][kind] / f"{number}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, levels.astype(np.uint8))


def check(binary, count, training, using):
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)

        def ssafl(line):
            command = [binary, "--device=cpu", *line.split()]
            return subprocess.run(command, cwd=work, capture_output=True, check=True).stdout

        write_data(work / "data", count)
        (work / "short.toml").write_text(SHORT)
        run = "run" if training else "builtin"
        if training:
            ssafl(f"train data --out run --config short.toml {training}")
        ssafl(f"export {run} --onnx model.onnx {using}")
        ssafl(f"inspect data/a --run {run} --npy input.npy")
        answers = json.loads(ssafl(f"diagnose {run} data/a --json {using}"))
        session = onnxruntime.InferenceSession(work / "model.onnx")
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
        expected = np.array([[it["probabilities"][c] for c in classes] for it in answers])
        [found] = session.run(["probabilities"], {"input": np.load(work / "input.npy")})
    error = np.abs(found - expected).max()
    print(f"export {training or run}: off by {error:.1e}")
    assert error < 1e-4
    assert expected.std(axis=0).max() > 1e-3, "the answers must depend on the input"


if __name__ == "__main__":
    binary = Path(sys.argv[1]).resolve()
    check(binary, 24, "", "")
    # With enough labels for a calibration.
    check(binary, 240, "--seed 1", "")
    check(binary, 24, "--backbone large", "")
    check(binary, 24, "--preset paper", "--site b")
