"""Optimizers, learning-rate schedules and gradient clipping."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from . import _errors
from ._core import Tensor, Variable, modules
from ._graph import Graph
from ._tree import Tree
from .nn import _natives
from .nn._module import Module, gather
from .typing import TensorLike

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Optimizer",
    "Schedule",
    "clip_by_global_norm",
    "clip_by_value",
    "cosine_decay",
    "exponential_decay",
    "global_norm",
    "linear_schedule",
    "step_decay",
    "warmup",
]

#: A number, a scalar or a variable, or a function of the count of steps taken.
_Rate: TypeAlias = TensorLike | Callable[[Tensor], TensorLike]


def _by_path(gradients: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each gradient under the path that `gather` gives its variable."""
    if not isinstance(gradients, dict | list | tuple):
        yield path or "0", gradients
        return
    for key, part in gradients.items() if isinstance(gradients, dict) else enumerate(gradients):
        yield from _by_path(part, f"{path}.{key}" if path else str(key))


def _variables_of(parameters: Any, op: str) -> dict[str, Variable]:
    if isinstance(parameters, Variable):
        parameters = [parameters]
    elif isinstance(parameters, Graph):
        parameters = parameters.variables()
    elif not isinstance(parameters, Module | dict | Tensor):
        parameters = list(parameters)
    variables = gather(parameters).variables()
    if not variables:
        message = "there is nothing to train; pass a module, or variables in a list or a dict"
        raise _errors.located(_errors.ValueError, op, message)
    return variables


class Schedule:
    """A learning rate for each count of steps taken."""

    def __init__(self, maker: str, *arguments: Any) -> None:
        """Schedules come from the functions of `graphjit.optim`."""
        self._recipe = maker, arguments
        self._make()

    def _make(self) -> modules.Schedule:
        """It is not kept, because the garbage collector could not see a function that it holds."""
        maker, arguments = self._recipe
        native: modules.Schedule = getattr(modules, maker)(*arguments)
        return native

    def __call__(self, step: TensorLike) -> Tensor:
        return self._make()(step)


def linear_schedule(start: float, end: float, steps: int) -> Schedule:
    """A straight line from `start` to `end` over `steps`, and `end` from then on."""
    return Schedule("linear_schedule", start, end, steps)


def cosine_decay(start: float, steps: int, end: float = 0.0) -> Schedule:
    """Half a cosine from `start` to `end` over `steps`, and `end` from then on."""
    return Schedule("cosine_decay", start, steps, end)


def exponential_decay(start: float, factor: float, steps: int = 1) -> Schedule:
    """`start * factor ** (step / steps)`."""
    return Schedule("exponential_decay", start, factor, steps)


def step_decay(start: float, factor: float, steps: int) -> Schedule:
    """`start`, multiplied by `factor` after every `steps`."""
    return Schedule("step_decay", start, factor, steps)


def warmup(steps: int, schedule: _Rate) -> Schedule:
    """A straight line from 0 over `steps`, and then `schedule` from its beginning."""
    return Schedule("warmup", steps, schedule)


class Optimizer(Module):
    """The base of optimizers. As a module, its variables are its own state.

    One is made for a module, a variable, or a list or dict of those, and `step` takes the gradient
    of the same.
    """

    __setattr__ = _natives.set_unless_setting

    def step(self, gradients: Any) -> None:
        """Updates each trainable variable that has a gradient."""
        self._native.step(dict(_by_path(gradients, "")))

    @property
    def step_count(self) -> Variable:
        """The steps taken so far."""
        count: Variable = self._native.step_count()
        return count

    @property
    def learning_rate(self) -> Tensor:
        """The rate that the next step uses. To change it, make the optimizer with a `Variable`."""
        rate: Tensor = self._native.learning_rate()
        return rate


def _rate(learning_rate: _Rate | None, lr: _Rate | None, default: float) -> _Rate:
    if lr is not None and learning_rate is not None:
        raise _errors.located(_errors.TypeError, "optim", "give learning_rate or lr, not both")
    return next(rate for rate in (learning_rate, lr, default) if rate is not None)


class SGD(Optimizer):
    """`velocity = momentum * velocity + gradient`, `value -= rate * velocity`, at a rate of 0.01.

    `weight_decay` adds that multiple of a parameter to its gradient.
    """

    def __init__(
        self,
        parameters: Any,
        learning_rate: _Rate | None = None,
        *,
        lr: _Rate | None = None,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        variables, rate = _variables_of(parameters, "SGD"), _rate(learning_rate, lr, 0.01)
        self._native = _natives.optimizer("sgd", variables, rate, momentum, weight_decay, nesterov)


class Adam(Optimizer):
    """Kingma and Ba's Adam, with bias correction, by default at a rate of 0.001.

    `weight_decay` shrinks each parameter by `rate * weight_decay` a step.
    """

    _maker = "adam"

    def __init__(
        self,
        parameters: Any,
        learning_rate: _Rate | None = None,
        *,
        lr: _Rate | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float | None = None,
    ) -> None:
        variables, rate = _variables_of(parameters, "Adam"), _rate(learning_rate, lr, 1e-3)
        settings = beta1, beta2, eps, weight_decay
        self._native = _natives.optimizer(self._maker, variables, rate, *settings)


class AdamW(Adam):
    """`Adam` with a `weight_decay` of 0.01 by default."""

    _maker = "adamw"


def _numbered(tree: Tree) -> dict[str, Any]:
    return {str(i): leaf for i, leaf in enumerate(tree.leaves)}


def _clip(clip: Callable[..., dict[str, Tensor]], gradients: Any, limit: TensorLike) -> Any:
    tree = Tree.of(gradients, "gradients")
    clipped = clip(_numbered(tree), limit)
    return tree.build([clipped[key] for key in _numbered(tree)])


def global_norm(gradients: Any) -> Tensor:
    """The root of the sum of squares of a tree. It is not finite if an element is not."""
    return modules.global_norm(_numbered(Tree.of(gradients, "gradients")))


def clip_by_global_norm(gradients: Any, max_norm: TensorLike) -> Any:
    """The tree, scaled as a whole so that its `global_norm` is at most `max_norm`."""
    return _clip(modules.clip_by_global_norm, gradients, max_norm)


def clip_by_value(gradients: Any, limit: TensorLike) -> Any:
    """The tree, with each element kept within `[-limit, limit]`."""
    return _clip(modules.clip_by_value, gradients, limit)
