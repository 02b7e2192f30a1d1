"""`ssafl train --preset paper` in plain PyTorch, on a folder from `ssafl synth`. Prints a JSON line.

It takes ssafl's shortcuts: the recordings stay on the device as bytes, the frozen backbone runs
once for each view, and its features are computed once for the downstream phase.
"""

import argparse
import copy
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from network import backbone, classifier, projector
from safetensors.torch import load_file
from torch import Tensor, nn

# The paper's Table 3.
BATCH, EPOCHS, DOWNSTREAM_EPOCHS, RATE, TAU, ALPHA, DECAY = 128, 5, 100, 3e-4, 0.999, 0.5, 5e-5
NOISE, CROP, HOLDOUT = 1e-5**0.5, 0.2, 0.1


@dataclass
class Site:
    levels: Tensor
    labels: Tensor  # -1 where there is none
    held_out: Tensor
    online: nn.Module
    adam: torch.optim.Adam
    rounds: int = 0


def adam(module: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam(module.parameters(), RATE, weight_decay=DECAY, fused=True)


def load_site(folder: Path, classes: list[str], start: nn.Module, device: str) -> Site:
    files = sorted(folder.glob("*/*.npy"))
    levels = torch.from_numpy(np.stack([np.load(file) for file in files])).to(device)
    names = [file.parent.name for file in files]
    labels = torch.tensor([classes.index(it) if it in classes else -1 for it in names]).to(device)
    held_out = (labels >= 0) & (torch.rand(len(files), device=device) < HOLDOUT)
    online = copy.deepcopy(start)
    return Site(levels, labels, held_out, online, adam(online))


def augment(levels: Tensor) -> Tensor:
    count, cycles, phases = levels.shape

    def draw() -> Tensor:
        return torch.rand(count, 1, 1, device=levels.device)

    columns = (torch.arange(phases, device=levels.device) + (draw() * phases).long()) % phases
    x = levels.gather(2, columns.expand(-1, cycles, -1)) / 255
    x += NOISE * (1 + x * x).sqrt() * torch.randn_like(x)
    into_crop = torch.arange(cycles, device=levels.device)[:, None] / cycles - draw() * (1 - CROP)
    return (x * (0.8 + 0.4 * draw())).clamp(max=1) * ((into_crop < 0) | (into_crop >= CROP))


def frozen_features(body: nn.Module, pictures: Tensor) -> Tensor:
    dtype = next(body.parameters()).dtype
    with torch.no_grad():
        return body(pictures[:, None].to(dtype, memory_format=torch.channels_last)).float()


def pretrain_round(site: Site, body: nn.Module) -> None:
    target, usable = copy.deepcopy(site.online), (~site.held_out).nonzero()[:, 0]
    for _ in range(EPOCHS):
        for batch in usable[torch.randperm(len(usable), device=usable.device)].split(BATCH):
            features = frozen_features(body, augment(site.levels[batch.repeat(2)]))
            with torch.no_grad():
                aim = target(features).roll(len(batch), 0)
            site.adam.zero_grad()
            (site.online(features) - aim).square().sum(1).mean().backward()
            site.adam.step()
            with torch.no_grad():
                torch._foreach_lerp_([*target.parameters()], [*site.online.parameters()], 1 - TAU)
    site.rounds += 1


def downstream(site: Site, body: nn.Module, start: nn.Module, classes: int) -> Tensor:
    """Trains the site's own head. Returns whether it names each held-out recording."""
    levels, labels, held_out = (
        it[site.labels >= 0] for it in (site.levels, site.labels, site.held_out)
    )
    features = torch.cat([frozen_features(body, part / 255) for part in levels.split(BATCH)])
    head = nn.Sequential(copy.deepcopy(start), classifier(classes)).to(features.device)
    optimiser, usable = adam(head), (~held_out).nonzero()[:, 0]
    for _ in range(DOWNSTREAM_EPOCHS):
        for batch in usable[torch.randperm(len(usable), device=usable.device)].split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(head(features[batch]), labels[batch]).backward()
            optimiser.step()
    return head.eval()(features[held_out]).argmax(1) == labels[held_out]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--weights", required=True, help="timm's MobileNetV3-Small")
    parser.add_argument("--rounds", type=int, default=500, help="of pretraining")
    parser.add_argument("--precision", choices=["f32", "f16"], default="f32")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False
    began = time.perf_counter()

    body, weights = backbone("small"), load_file(args.weights)
    weights["conv_stem.weight"] = weights["conv_stem.weight"].sum(1, keepdim=True)
    body.load_state_dict({k: v for k, v in weights.items() if not k.startswith("classifier")})
    dtype = torch.float16 if args.precision == "f16" else torch.float32
    body = body.eval().to(device, dtype, memory_format=torch.channels_last)
    shared = projector(body.head_hidden_size).to(device)
    classes = sorted({it.name for it in args.data.glob("*/*") if it.is_dir()} - {"unlabeled"})
    folders = sorted(it for it in args.data.iterdir() if it.is_dir())
    sites = [load_site(folder, classes, shared, device) for folder in folders]

    for _ in range(args.rounds):
        site = min(sites, key=lambda it: (it.rounds + 1) * len(it.levels))
        pretrain_round(site, body)
        with torch.no_grad():
            torch._foreach_lerp_([*shared.parameters()], [*site.online.parameters()], 1 - ALPHA)
        site.online.load_state_dict(shared.state_dict())
    right = torch.cat([downstream(site, body, shared, len(classes)) for site in sites])
    accuracy = right.float().mean().item()
    print(json.dumps({"seconds": time.perf_counter() - began, "accuracy": accuracy}))


if __name__ == "__main__":
    main()
