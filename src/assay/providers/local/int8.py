"""Linear layers in 8-bit integers, for x86 processors: several times quicker, and smaller.

A few of a language model's activations are huge, and would leave the rest no precision. So inputs
and weights are first turned by the same Hadamard matrix, which spreads those out and leaves the
product as it was. Each token has its own scale, so none loses precision to its batch.
"""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

BLOCK = 128
# Without VNNI a processor sums pairs of products in 16 bits, which 8-bit inputs could overflow.
_LARGEST_INPUT = 63
_PRODUCT = "linear_with_input_q_dq_qweight_dq_output_fp32"


def is_available() -> bool:
    """torch has deprecated quantised tensors, so a later release may lack them."""
    has_tensors = hasattr(torch, "quantize_per_channel") and hasattr(torch.ops.quantized, _PRODUCT)
    return has_tensors and torch.backends.quantized.engine in ("x86", "fbgemm")


def quantise(model: torch.nn.Module) -> None:
    """A few layers at a time, so that they are never all in float32. The rest becomes that."""

    def replace(name: str) -> None:
        model.set_submodule(name, Int8Linear(model.get_submodule(name)))

    names = [name for name, each in model.named_modules() if type(each) is torch.nn.Linear]
    with ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as pool, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch.quantize_per_tensor")
        list(pool.map(replace, names))
    model.float()


class Int8Linear(torch.nn.Module):
    def __init__(self, linear: Any) -> None:
        super().__init__()
        self._turn = _hadamard(math.gcd(linear.in_features, BLOCK))
        self._bias = None if linear.bias is None else linear.bias.detach().float()
        weight = self._turned(linear.weight.detach().float())
        scales = _scales(weight, 127).flatten()
        zeros = torch.zeros(len(scales), dtype=torch.long)
        small = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
        self._packed: Any = torch.ops.quantized.linear_prepack(small, None)
        self._product = getattr(torch.ops.quantized, _PRODUCT)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        turned = self._turned(inputs)
        scales = _scales(turned, _LARGEST_INPUT)
        outputs: torch.Tensor = self._product(
            turned.div_(scales), 1.0, _LARGEST_INPUT + 1, self._packed
        ).mul_(scales)
        return outputs if self._bias is None else outputs.add_(self._bias)

    def _turned(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows.reshape(-1, len(self._turn)) @ self._turn).view(rows.shape)


def _scales(rows: torch.Tensor, largest: int) -> torch.Tensor:
    return rows.abs().amax(-1, keepdim=True).clamp_(min=1e-12).div_(largest)


@cache
def _hadamard(size: int) -> torch.Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1, 1], [1, -1]]) / math.sqrt(2), _hadamard(size // 2))
