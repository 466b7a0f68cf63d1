"""Graphs from the files of other frameworks, none of which needs to be installed."""

import os
from collections.abc import Iterable, Mapping

from . import _core, _errors
from ._core import Spec, graphdef_ops, onnx_ops
from ._graph import Graph, _listed, _Names

__all__ = ["graphdef_ops", "import_graphdef", "import_onnx", "onnx_ops"]


def import_onnx(
    path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    fetches: _Names = (),
    sizes: Mapping[str, int] | None = None,
    trainable: bool | _Names = False,
) -> Graph:
    """The graph of an ONNX file, or of its bytes. It takes its inputs in order and returns a tuple.

    `fetches` are values of the model that become the results; what does not lead to them is
    dropped, and need not be supported. `sizes` fixes named sizes, as in `{"batch": 1}`, which gives
    faster code. `trainable` names the float initializers that become variables; `True` stands for
    all but scalars, running statistics and other settings of ops.
    """
    model = path_or_bytes
    if not isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
        message = (
            f"takes a path or bytes, not {type(model).__name__}; "
            "the bytes of an onnx.ModelProto are its SerializeToString()"
        )
        raise _errors.located(_errors.TypeError, "import_onnx", message)
    is_path = isinstance(model, str | os.PathLike)
    source = os.fsencode(model) if isinstance(model, str | os.PathLike) else bytes(model)
    trained = [] if isinstance(trainable, bool) else _listed(trainable)
    graph = _core.import_onnx(
        source, is_path, _listed(fetches), dict(sizes or {}), trainable is True, trained
    )
    return Graph(graph, None, None)


def import_graphdef(
    path: str | os.PathLike[str],
    feeds: _Names = (),
    fetches: _Names = (),
    *,
    input_specs: Iterable[Spec] | None = None,
) -> Graph:
    """The graph of a frozen TensorFlow GraphDef, binary or text. It takes the feeds in order and
    returns a tuple of the fetches.

    Both name tensors, as in "node" or "node:1", and what does not lead to the fetches is dropped.
    By default they are the placeholders that are needed, and the nodes that nothing reads.
    `input_specs` has the type of each feed, where the graph leaves a rank open or to fix sizes.
    """
    if not isinstance(path, str | os.PathLike):
        message = f"takes a path, not {type(path).__name__}; save a graph with tf.io.write_graph"
        raise _errors.located(_errors.TypeError, "import_graphdef", message)
    specs = list(input_specs or ())
    graph = _core.import_graphdef(os.fsencode(path), _listed(feeds), _listed(fetches), specs)
    return Graph(graph, None, None)
