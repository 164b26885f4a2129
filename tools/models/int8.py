"""8-bit linear layers for x86 processors.

PyTorch's dynamic quantisation uses one scale for a whole batch, so an outlier in one token blurs all
the others and a text's score depends on its neighbours. Here each token has its own scale. Inputs and
weights are also rotated alike, as in QuaRot (Ashkboos et al., 2024): that leaves their product as it is,
and spreads a token's few huge values over their neighbours, which cuts the rounding error tenfold.
"""

import ctypes
import platform
import warnings

import torch
from scipy.linalg import hadamard

# Without VNNI instructions, sums of full 8-bit products can saturate.
_STEPS = 127
_SMALLEST_LAYER = 256
_BLOCK = 64
_ROTATION = torch.tensor(hadamard(_BLOCK) / _BLOCK**0.5, dtype=torch.float32)


def _rotated(rows: torch.Tensor) -> torch.Tensor:
    return (rows.reshape(-1, _BLOCK) @ _ROTATION).view(rows.shape)


class Int8Linear(torch.nn.Module):
    """A linear layer with 8-bit weights."""

    weight = None  # Some models look at this attribute's dtype, if it is a tensor.

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        weight = _rotated(layer.weight.detach())
        scales = (weight.abs().amax(1) / 127).clamp_min(1e-12).double()
        with warnings.catch_warnings():
            # torch will remove this API, so the `local` extra allows only versions that have it.
            warnings.filterwarnings("ignore", ".*quantized tensor creation functions")
            rounded = torch.quantize_per_channel(
                weight, scales, torch.zeros_like(scales).long(), 0, torch.qint8
            )
        self._packed = torch.ops.quantized.linear_prepack(rounded, None)
        self._sums = rounded.dequantize().sum(1)
        self._bias = None if layer.bias is None else layer.bias.detach().clone()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = _rotated(x)
        low = x.amin(-1, keepdim=True)
        step = (x.amax(-1, keepdim=True) - low).clamp_min_(1e-8) / _STEPS
        multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        y: torch.Tensor = multiply(x.sub_(low).div_(step), 1.0, 0, self._packed)
        y.mul_(step).addcmul_(low, self._sums)
        return y if self._bias is None else y.add_(self._bias)


class VnniLinear(torch.nn.Module):
    """An 8-bit linear layer for processors with VNNI, where torch's integer matrix product is faster."""

    weight = None

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self._rounded, self._scales = _in_8_bits(layer.weight.detach())
        self._bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach().clone()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rounded, steps = _in_8_bits(x.reshape(-1, x.shape[-1]))
        y = torch._int_mm(rounded, self._rounded.T).float().mul_(steps)
        return torch.addcmul(self._bias, y, self._scales.T, out=y).view(*x.shape[:-1], -1)


def _in_8_bits(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Rotates and quantises rows to 8 bits. Returns them with each row's scale."""
    rows = _rotated(rows)
    steps = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_min_(1e-8) / 127
    return rows.div_(steps).round_().to(torch.int8), steps


def has_vnni() -> bool:
    """Whether the processor has VNNI instructions. Without them, torch's integer product is slow."""
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_vnni"))


def quantise(network: torch.nn.Module) -> None:
    """Replaces a model's large linear layers with 8-bit ones, if this machine has int8 kernels."""
    if torch.backends.quantized.engine in ("x86", "fbgemm"):
        _replace_layers(network)
        _release_memory()


def _replace_layers(module: torch.nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, torch.nn.Linear) and _fits(child):
            setattr(module, name, (VnniLinear if has_vnni() else Int8Linear)(child))
            _release_memory()
        else:
            _replace_layers(child)


def _release_memory() -> None:
    """Asks glibc to return the memory of the freed weights to the system."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _fits(layer: torch.nn.Linear) -> bool:
    return min(layer.weight.shape) >= _SMALLEST_LAYER and layer.in_features % _BLOCK == 0
