"""Writes the peers' network as a LiteRT model, with the fusions that its own converter makes."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6


@dataclass
class Writer:
    """Tensors are known by their numbers."""

    tensors: list[Any] = field(default_factory=list)
    operators: list[Any] = field(default_factory=list)
    buffers: list[Any] = field(default_factory=lambda: [schema.BufferT()])
    codes: list[int] = field(default_factory=list)

    def tensor(self, shape: list[int], **more: int) -> int:
        self.tensors.append(schema.TensorT(shape=shape, name=str(len(self.tensors)), **more))
        return len(self.tensors) - 1

    def constant(self, values: np.ndarray) -> int:
        self.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        kind = schema.TensorType.INT32 if values.dtype == np.int32 else schema.TensorType.FLOAT32
        return self.tensor(list(values.shape), buffer=len(self.buffers) - 1, type=kind)

    def shape(self, tensor: int) -> list[int]:
        return self.tensors[tensor].shape

    def apply(self, name: str, inputs: list[Any], shape: list[int], options: Any = None) -> int:
        code = getattr(schema.BuiltinOperator, name)
        self.codes += [code] * (code not in self.codes)
        operator = schema.OperatorT(
            opcodeIndex=self.codes.index(code),
            inputs=[it if isinstance(it, int) else self.constant(it) for it in inputs],
            outputs=[self.tensor(shape)],
        )
        if options:
            kind = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = options
        self.operators.append(operator)
        return operator.outputs[0]

    def activate(self, x: int, activation: nn.Module) -> int:
        if isinstance(activation, nn.Hardswish):
            return self.apply("HARD_SWISH", [x], self.shape(x))
        if isinstance(activation, nn.ReLU):
            self.operators[-1].builtinOptions.fusedActivationFunction = RELU
        return x

    def convolve(self, x: int, conv: nn.Conv2d, norm: Any = None) -> int:
        conv = fuse_conv_bn_eval(conv, norm) if norm else conv
        (batch, height, width, channels), stride = self.shape(x), conv.stride[0]
        shape = [batch, -(-height // stride), -(-width // stride), conv.out_channels]
        sides = {"strideH": stride, "strideW": stride, "padding": schema.Padding.SAME}
        if stride > 1:
            # SAME would pad unevenly. XNNPACK fuses this into the convolution.
            pad = conv.kernel_size[0] // 2
            padded = [batch, height + 2 * pad, width + 2 * pad, channels]
            amounts = np.array([[0, 0], [pad, pad], [pad, pad], [0, 0]], np.int32)
            x = self.apply("PAD", [x, amounts], padded, schema.PadOptionsT())
            sides["padding"] = schema.Padding.VALID
        weights, bias = (it.detach().numpy() for it in conv.parameters())
        if conv.groups > 1:
            options = schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **sides)
            x = self.apply(
                "DEPTHWISE_CONV_2D", [x, np.moveaxis(weights, 0, 3), bias], shape, options
            )
        else:
            options = schema.Conv2DOptionsT(**sides)
            x = self.apply("CONV_2D", [x, np.moveaxis(weights, 1, 3), bias], shape, options)
        return self.activate(x, norm.act) if norm else x

    def pool(self, x: int) -> int:
        batch, _, _, channels = self.shape(x)
        options = schema.ReducerOptionsT(keepDims=True)
        return self.apply("MEAN", [x, np.array([1, 2], np.int32)], [batch, 1, 1, channels], options)

    def excite(self, x: int, layer: Any) -> int:
        gate = self.activate(self.convolve(self.pool(x), layer.conv_reduce), layer.act1)
        gate = self.convolve(gate, layer.conv_expand)
        shape, options = self.shape(gate), schema.AddOptionsT(fusedActivationFunction=RELU6)
        gate = self.apply("ADD", [gate, np.full(1, 3, np.float32)], shape, options)
        gate = self.apply("MUL", [gate, np.full(1, 1 / 6, np.float32)], shape, schema.MulOptionsT())
        return self.apply("MUL", [x, gate], self.shape(x), schema.MulOptionsT())

    def block(self, source: int, block: Any) -> int:
        x, layers = source, list(block.children())
        for layer, following in pairwise(layers):
            if isinstance(layer, nn.Conv2d):
                x = self.convolve(x, layer, following)
            elif hasattr(layer, "conv_reduce"):
                x = self.excite(x, layer)
        if getattr(block, "has_skip", False):
            return self.apply("ADD", [x, source], self.shape(x), schema.AddOptionsT())
        return x


def flatbuffer(model: Any, shape: list[int]) -> bytes:
    """`model` is that of `network.Inference`, and `shape` its input's, with the channel last."""
    writer, ((body, *heads), _) = Writer(), model
    source = writer.tensor(shape)
    x = writer.convolve(source, body.conv_stem, body.bn1)
    for stage in body.blocks:
        for block in stage:
            x = writer.block(x, block)
    x = writer.activate(writer.convolve(writer.pool(x), body.conv_head), body.act2)
    for layer in (it for head in heads for it in head):
        if isinstance(layer, nn.Linear):
            inputs = [x, *(it.detach().numpy() for it in layer.parameters())]
            options = schema.FullyConnectedOptionsT()
            x = writer.apply("FULLY_CONNECTED", inputs, [shape[0], layer.out_features], options)
        x = writer.activate(x, layer)
    x = writer.apply("SOFTMAX", [x], writer.shape(x), schema.SoftmaxOptionsT(beta=1.0))
    graph = schema.SubGraphT(writer.tensors, [source], [x], writer.operators)
    codes = [
        schema.OperatorCodeT(builtinCode=it, deprecatedBuiltinCode=min(it, 127))
        for it in writer.codes
    ]
    whole = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[graph], buffers=writer.buffers)
    builder = flatbuffers.Builder()
    builder.Finish(whole.Pack(builder), b"TFL3")
    return bytes(builder.Output())
