"""PyTorch's speed on one task, in each configuration that may be its fastest. Prints JSON lines.

f32 is IEEE arithmetic, as in ssafl; "TF32" lets convolutions round their inputs to 10 bits, which
is PyTorch's default on NVIDIA. f16 trains under autocast with a fixed loss scale, and infers with
f16 weights. Compiled inference folds batch norm into the convolutions.
"""

import argparse
import fcntl
from collections.abc import Callable
from typing import Any

import torch
from network import CLASSES, arguments, input_shape, network, per_second, report, turns
from torch import Tensor, nn
from torch._inductor.compile_fx import compile_fx

Step = Callable[[], object]


def make_step(args: argparse.Namespace, layout: torch.memory_format, backend: Any) -> Step:
    half, cuda = args.precision == "f16", args.device == "cuda"
    model = network(args.backbone).to(args.device, memory_format=layout)
    pictures = torch.rand(input_shape(args), device=args.device).to(memory_format=layout)
    if args.task == "infer":
        model = nn.Sequential(model, nn.Softmax(1)).eval()
        if half:
            model, pictures = model.half(), pictures.half()
        infer = torch.compile(model, backend=backend, fullgraph=True) if backend else model
        return torch.no_grad()(lambda: infer(pictures))

    labels = torch.arange(args.batch, device=args.device) % CLASSES
    adam = torch.optim.Adam(
        model.parameters(), 1e-4, weight_decay=5e-5, fused=True, capturable=cuda
    )

    def loss(x: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model(x), labels) * (1024 if half else 1)

    forward = torch.compile(loss, backend=backend, fullgraph=True) if backend else loss

    def step() -> None:
        adam.zero_grad()
        with torch.autocast(args.device, torch.float16, enabled=half, cache_enabled=False):
            value = forward(pictures)
        value.backward()
        adam.step()

    return step


def as_cuda_graph(step: Step) -> Step:
    """The whole step, the optimiser included, as one launch."""
    for _ in range(2):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        step()
    return graph.replay


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=["train", "infer"])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--only", choices=["eager", "compiled"], help="torch.compile is slow")
    parser.add_argument(
        "--lock",
        type=argparse.FileType("w"),
        help="processes that share this file compile side by side, but run one at a time",
    )
    args = parser.parse_args()
    cuda = args.device == "cuda"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch._inductor.config.freezing = args.task == "infer"
    torch._functorch.config.force_non_lazy_backward_lowering = True
    if cuda:
        # CUDA cannot capture its default stream.
        torch.cuda.set_stream(torch.cuda.Stream())

    def take_turn() -> None:
        if args.lock:
            fcntl.flock(args.lock, fcntl.LOCK_EX)

    def inductor(graph: torch.fx.GraphModule, inputs: list[Tensor]) -> Any:
        compiled = compile_fx(graph, inputs)
        take_turn()
        return compiled

    def measure(name: str, step: Step, *, graphed: bool) -> None:
        if graphed:
            name, step = f"{name}, CUDA graph", as_cuda_graph(step)
        for _ in turns(args):
            rate = per_second(step, torch.cuda.synchronize if cuda else list, args.seconds)
            report(f"PyTorch {torch.__version__} {name}", args.task, args.batch * rate)

    if args.only != "eager":
        compiled = make_step(args, torch.channels_last, inductor)
        measure("compiled", compiled, graphed=cuda)
        if cuda and args.precision == "f32":
            with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
                measure("compiled, TF32", compiled, graphed=True)
        del compiled
    if args.only == "compiled":
        return
    take_turn()
    measure("eager", make_step(args, torch.channels_last, None), graphed=False)
    if cuda:
        measure("eager", make_step(args, torch.channels_last, None), graphed=True)
        measure("eager, NCHW", make_step(args, torch.contiguous_format, None), graphed=True)


if __name__ == "__main__":
    main()
