"""The library's layers as modules. Those with random weights draw them from `rng` when made."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _errors
from .._core import Generator, Tensor, is_tracing
from ..typing import DTypeLike, PaddingLike, TensorLike
from . import _natives
from ._module import Module

__all__ = [
    "GRU",
    "LSTM",
    "BatchNorm",
    "Conv2d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "Sequential",
]

_Spatial = int | Sequence[int]


class _Part:
    """A variable of a built-in layer, or `None` if the layer was made without it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, layer: Module | None, owner: type) -> Any:
        return self if layer is None else layer._native.variables().get(self.name)

    def __set__(self, layer: Module, value: object) -> None:
        message = f"`{self.name}` cannot be replaced; use {self.name}.assign(value)"
        raise _errors.located(_errors.TypeError, type(layer).__name__, message)


class _Layer(Module):
    __setattr__ = _natives.set_unless_setting

    def forward(self, x: TensorLike) -> Tensor:
        """What a call computes."""
        y: Tensor = self._native(x)
        return y


class Linear(_Layer):
    """`x @ weight + bias` on the last axis, from Glorot's uniform weights and a zero bias."""

    weight, bias = _Part(), _Part()

    def __init__(
        self,
        in_features: int,
        out_features: int,
        rng: Generator,
        *,
        bias: bool = True,
        dtype: DTypeLike = "float32",
    ) -> None:
        self._native = _natives.layer("linear", in_features, out_features, rng, bias, dtype)


class Conv2d(_Layer):
    """`conv2d(x, weight) + bias`. Starts from Glorot's uniform weights and a zero bias."""

    weight, bias = _Part(), _Part()

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Spatial,
        rng: Generator,
        *,
        stride: _Spatial = 1,
        padding: PaddingLike = "valid",
        dilation: _Spatial = 1,
        groups: int = 1,
        bias: bool = True,
        dtype: DTypeLike = "float32",
    ) -> None:
        options = stride, padding, dilation, groups, bias, dtype
        self._native = _natives.layer(
            "conv2d", in_channels, out_channels, kernel_size, rng, *options
        )


class Embedding(_Layer):
    """The row of `weight` for each index. Rows start normally distributed, with a length near 1."""

    weight = _Part()

    def __init__(
        self, count: int, features: int, rng: Generator, *, dtype: DTypeLike = "float32"
    ) -> None:
        self._native = _natives.layer("embedding", count, features, rng, dtype)


class LayerNorm(_Layer):
    """`layer_norm` over the last axis, with a learned scale, `weight`, and a learned `bias`."""

    weight, bias = _Part(), _Part()

    def __init__(self, features: int, *, eps: float = 1e-5, dtype: DTypeLike = "float32") -> None:
        self._native = _natives.layer("layer_norm", features, eps, dtype)


class BatchNorm(_Layer):
    """Normalises each feature of the last axis.

    In training it uses the statistics of the batch, and gives them a share of `momentum` in the
    running ones. Otherwise it uses the running ones.
    """

    weight, bias, running_mean, running_var = _Part(), _Part(), _Part(), _Part()

    def __init__(
        self,
        features: int,
        *,
        momentum: float = 0.1,
        eps: float = 1e-5,
        dtype: DTypeLike = "float32",
    ) -> None:
        self._native = _natives.layer("batch_norm", features, momentum, eps, dtype)


class Dropout(_Layer):
    """`dropout` in training, and otherwise the identity."""

    def __init__(self, rate: float, rng: Generator) -> None:
        self._native = _natives.layer("dropout", rate, rng)


class _Recurrent(Module):
    __setattr__ = _natives.set_unless_setting
    _maker: str
    input_weight, hidden_weight, bias = _Part(), _Part(), _Part()

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        rng: Generator,
        *,
        time_major: bool = False,
        reverse: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        options = time_major, reverse, dtype
        self._native = _natives.layer(self._maker, input_size, hidden_size, rng, *options)


class GRU(_Recurrent):
    """A gated recurrent unit over `[batch..., time, features]`, or time first with `time_major`."""

    _maker = "gru"
    hidden_bias = _Part()

    def forward(self, sequence: TensorLike, initial: TensorLike | None = None) -> Any:
        """The state after each step, and the final one. `initial` is zeros by default."""
        return self._native(sequence, initial)

    def step(self, x: TensorLike, state: TensorLike) -> Any:
        """The state after one more input, `[batch..., features]`."""
        return self._native.step(x, state)


class LSTM(_Recurrent):
    """A long short-term memory, laid out as `GRU`. Its state is a pair `(h, c)`."""

    _maker = "lstm"

    def forward(self, sequence: TensorLike, initial: Sequence[TensorLike] | None = None) -> Any:
        """`h` after each step, and the final state. `initial` is zeros by default."""
        h, c = (None, None) if initial is None else initial
        return self._native(sequence, h, c)

    def step(self, x: TensorLike, state: Sequence[TensorLike]) -> Any:
        """The state after one more input, `[batch..., features]`."""
        h, c = state
        return self._native.step(x, h, c)


class Sequential(Module):
    """Modules and functions applied in turn. A module is a part under its place, such as "0"."""

    def __init__(self, *layers: Any) -> None:
        if len(layers) == 1 and isinstance(layers[0], list | tuple):
            layers = tuple(layers[0])
        self._count = len(layers)
        vars(self).update((str(place), layer) for place, layer in enumerate(layers))

    def forward(self, x: Any) -> Any:
        """What the last layer gives."""
        from .._capture import capture

        for layer in self:
            x = (capture(layer) if is_tracing() else layer)(x)
        return x

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Callable[..., Any]]:
        return (vars(self)[str(place)] for place in range(self._count))

    def __getitem__(self, index: int | slice) -> Any:
        picked = list(self)[index]
        return Sequential(picked) if isinstance(picked, list) else picked
