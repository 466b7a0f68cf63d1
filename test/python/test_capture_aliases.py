"""Random programs that alias, replace and change containers give Python's result or are refused."""

import random
import runpy

import graphjit as gj
import numpy as np
import pytest

# How a container is made and read, and what holds the three of them.
FORMS = {
    "lists": ("[{}]", "{}[0]", "", ["a", "b", "c"]),
    "dicts": ("{{'k': {}}}", "{}['k']", "held = [0, 0, 0]", ["held[0]", "held[1]", "held[2]"]),
    "objects": ("Box(k={})", "{}.k", "held = Box()", ["held.a", "held.b", "held.c"]),
}
# These carry a stale alias through a later node.
SEEDS = [*range(60), 878, 1977, 3491, 3719]


def source_of(seed, make, item, holder, names):
    rng = random.Random(seed)

    def block(depth, number):
        lines = []

        def nested(head, inner=number):
            lines.extend([head, *("    " + line for line in block(depth - 1, inner))])

        for _ in range(rng.randint(1, 3)):
            kind, one, other = rng.random(), rng.choice(names), rng.choice(names)
            if kind < 0.2:
                lines.append(f"{one} = {other}")
            elif kind < 0.3:
                lines.append(f"{one} = {make.format(item.format(other) + ' + 100')}")
            elif kind < 0.55:
                lines.append(f"{item.format(one)} = {item.format(one)} * 2 + {number}")
            elif kind < 0.65:
                lines.append(f"t = t * 3 + {item.format(one)}")
            elif depth == 0:
                lines.append("pass")
            elif kind < 0.9:
                nested(f"if {number if rng.random() < 0.7 else f'x[{rng.randrange(3)}]'} > 1:")
                if rng.random() < 0.5:
                    nested("else:")
            else:
                nested("for v in x:", "v")
        return lines

    lines = [holder, *(f"{name} = {make.format(f'x[{i}]')}" for i, name in enumerate(names))]
    lines += ["t = x[0]", *block(3, "x[0]"), *block(2, "x[0]")]
    lines.append(f"return t + {item.format(rng.choice(names))}")
    return "from types import SimpleNamespace as Box\n" + "\n    ".join(["def f(x):", *lines])


@pytest.mark.parametrize("form", FORMS)
def test_aliases_are_right_or_refused(form, tmp_path):
    accepted = 0
    for seed in SEEDS:
        path = tmp_path / f"program_{seed}.py"
        path.write_text(source_of(seed, *FORMS[form]))
        f = runpy.run_path(str(path))["f"]
        compiled = gj.jit(f, interpret=True)
        try:
            for x in np.array([[1, 2, 3], [2, 0, 1], [3, 2, 0], [0, 1, 2]]):
                assert compiled(x) == f(x), path.read_text()
        except gj.TypeError as error:
            assert "same object" in str(error)
        else:
            accepted += 1
    assert accepted > len(SEEDS) / 2
