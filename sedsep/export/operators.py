"""PyTorch's operators that ONNX lacks, written with those that it has."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class Complex:
    """A complex tensor as its two real parts, since ONNX has no complex numbers."""

    # For such tensors, the networks leave out their shortcuts through NumPy.
    requires_grad = True
    SAME_FOR_BOTH_PARTS = "flatten", "permute", "reshape", "transpose", "unflatten", "unsqueeze"

    def __init__(self, real: Tensor, imag: Tensor) -> None:
        self.real, self.imag = real, imag
        self.shape, self.size, self.is_cpu = real.shape, real.size, real.is_cpu

    @classmethod
    def __torch_function__(cls, func: Callable, *_: Any, **__: Any) -> Any:
        """With this method, PyTorch's functions pass a `Complex` on to `Substitutes`."""
        raise ValueError(f"ONNX has no {func.__name__} of complex numbers")

    def __getattr__(self, name: str) -> Callable[..., "Complex"]:
        if name not in self.SAME_FOR_BOTH_PARTS:
            raise AttributeError(f"ONNX has no {name} of complex numbers")
        return lambda *args: Complex(
            *(getattr(part, name)(*args) for part in (self.real, self.imag))
        )

    def __mul__(self, other: "Complex | Tensor") -> "Complex":
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        real = self.real * other.real - self.imag * other.imag
        return Complex(real, self.real * other.imag + self.imag * other.real)

    @property
    def mT(self) -> "Complex":
        return self.transpose(-2, -1)

    def abs(self) -> Tensor:
        return (self.real * self.real + self.imag * self.imag).sqrt()

    def sgn(self) -> "Complex":
        return self * self.abs().clamp_min(1e-30).reciprocal()

    def stacked(self) -> Tensor:
        return torch.stack([self.real, self.imag], -1)


class Substitutes(TorchFunctionMode):
    """Within this context, the operators in `SUBSTITUTES` are replaced in any network."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        return SUBSTITUTES.get(func, func)(*args, **kwargs or {})


def _rfft(values: Tensor, n: int | None = None) -> Complex:
    size = n or values.size(-1)
    padded = F.pad(values, (0, size - values.size(-1)))
    return Complex(*torch.view_as_real(torch.fft.rfft(padded)).unbind(-1))


def _irfft(spectra: Complex, n: int) -> Tensor:
    return torch.fft.irfft(torch.view_as_complex(spectra.stacked()), n)


def _stft(*args: Any, **kwargs: Any) -> Complex:
    return Complex(*torch.view_as_real(torch.stft(*args, **kwargs)).unbind(-1))


def _nanquantile(values: Tensor, q: float, dim: int, keepdim: bool = False) -> Tensor:
    ordered, last = _ordered(values, dim)
    place = q * last
    below, above = (ordered.gather(dim, each.long()) for each in (place.floor(), place.ceil()))
    quantile = below + (above - below) * (place - place.floor())
    return quantile if keepdim else quantile.squeeze(dim)


def _nanmedian(values: Tensor, dim: int, keepdim: bool = False) -> SimpleNamespace:
    """As in PyTorch, the lower of two middle values. Its index is not given."""
    ordered, last = _ordered(values, dim)
    median = ordered.gather(dim, (last / 2).long())
    return SimpleNamespace(values=median if keepdim else median.squeeze(dim))


def _ordered(values: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """`values` sorted with NaN at the end, and the place of the last number, or else 0."""
    is_number = ~values.isnan()
    ordered = values.where(is_number, torch.inf).sort(dim).values
    count = is_number.float().sum(dim, keepdim=True)
    return ordered.where(count > 0, torch.nan), (count - 1).clamp_min(0)


SUBSTITUTES: dict[Callable, Callable] = {
    torch.complex: Complex,
    torch.view_as_real: Complex.stacked,
    torch.fft.rfft: _rfft,
    torch.fft.irfft: _irfft,
    torch.stft: _stft,
    Tensor.median: _nanmedian,
    Tensor.nanmedian: _nanmedian,
    Tensor.nanquantile: _nanquantile,
}
