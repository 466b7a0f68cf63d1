"""Makes the library's layers and optimizers so that they can be pickled, and so copied.

Each keeps its recipe. A copy is made from that, and is then given copies of the variables. Pickle
copies each variable once, so a model and its optimizer still share theirs afterwards.
"""

import copy
import copyreg
import inspect
import weakref
from typing import Any

from .. import _errors
from .._capture import capture
from .._core import Generator, Variable, modules


def layer(maker: str, *arguments: Any) -> Any:
    """What `modules.<maker>(*arguments)` gives."""
    native = getattr(modules, maker)(*arguments)
    if maker != "dropout":
        # The weights of a copy are drawn only to be replaced, which must not advance the original.
        arguments = tuple(Generator if isinstance(x, Generator) else x for x in arguments)
    native.recipe = maker, tuple(copy.deepcopy(x) if isinstance(x, list) else x for x in arguments)
    return native


def optimizer(maker: str, variables: dict[str, Variable], rate: Any, *settings: Any) -> Any:
    """What `modules.<maker>(variables, rate, *settings)` gives."""

    # The garbage collector cannot see what the library holds, so that reaches `rate` only through
    # the recipe. There the guards of a compiled function find it too.
    def schedule(step: Any) -> Any:
        return capture(owner.recipe[2])(step)

    native = getattr(modules, maker)(variables, schedule if callable(rate) else rate, *settings)
    native.recipe = maker, tuple(variables.items()), rate, settings
    owner = weakref.proxy(native)
    return native


def set_unless_setting(module: Any, name: str, value: object) -> None:
    """The `__setattr__` of a layer or an optimizer, which would ignore a new setting."""
    kind = type(module)
    if kind.__module__.startswith("graphjit.") and name not in ("_native", "bias"):
        # `p` is PyTorch's name for the rate of a dropout.
        if name == "p" or name in inspect.signature(kind.__init__).parameters:
            message = f"`{name}` is fixed when it is made; a learning rate may be a Variable"
            raise _errors.located(_errors.TypeError, kind.__name__, message)
    object.__setattr__(module, name, value)


def _restore_layer(recipe: Any, variables: dict[str, Variable], training: bool) -> Any:
    maker, arguments = recipe
    native = layer(maker, *(Generator() if x is Generator else x for x in arguments))
    if maker != "dropout":
        native.replace(variables)
    native.train(training)
    return native


def _restore_optimizer(recipe: Any, state: dict[str, Variable], training: bool) -> Any:
    maker, variables, rate, settings = recipe
    native = optimizer(maker, dict(variables), rate, *settings)
    for name, variable in native.variables().items():
        variable.assign(state[name])
    native.train(training)
    return native


def _restore_module(training: bool) -> modules.Module:
    native = modules.Module()
    native.train(training)
    return native


def _reduce(native: Any) -> Any:
    if type(native) is modules.Module:
        return _restore_module, (native.training(),)
    restore = _restore_optimizer if isinstance(native, modules.Optimizer) else _restore_layer
    return restore, (native.recipe, native.variables(), native.training())


_kind: Any
for _kind in modules.Module, *modules.Module.__subclasses__(), *modules.Optimizer.__subclasses__():
    copyreg.pickle(_kind, _reduce)
