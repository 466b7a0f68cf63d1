"""The examples of the manual, the demo, and the programs that are written in both languages."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import graphjit as gj
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(gj.__file__).parents[2] / "bin"


def output_of(*command: object) -> str:
    """What a program prints. The examples check their own results, and fail if those are poor."""
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE).stdout.decode()


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/data.md",
        "docs/cuda.md",
        "docs/importing.md",
        "docs/saving.md",
        "docs/threads.md",
        "docs/migrating.md",
    ],
)
def test_the_manual(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, page: str) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    script = tmp_path / "manual.py"
    script.write_text("\n".join(blocks))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))


def test_the_demo_learns_to_tell_dark_from_bright(capsys: pytest.CaptureFixture[str]) -> None:
    demo = runpy.run_path(str(ROOT / "examples/fashion_mnist.py"))
    labels = np.arange(600, dtype=np.uint8) % 2
    images = np.broadcast_to(255 * labels[:, None, None], (600, 2, 28))
    data = gj.data.from_tensor_slices((images, labels))
    assert demo["train"](data, data) == 1
    assert capsys.readouterr().out.startswith("epoch 1: loss ")


@pytest.mark.parametrize("name", ["transformer", "policy_gradient"])
def test_both_languages_print_the_same(name: str) -> None:
    printed = output_of(sys.executable, ROOT / f"examples/{name}.py")
    assert printed
    assert output_of(PROGRAMS / name) == printed


def test_the_particle_filter_ships_from_both_languages(tmp_path: Path) -> None:
    example = ROOT / "examples/particle_filter"
    library, client = tmp_path / "libfilter.so", tmp_path / "client"
    printed = output_of(sys.executable, f"{example}.py", library)
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{tmp_path}", f"-Wl,-rpath,{tmp_path}"]
    output_of("gcc", *flags, f"{example}.c", library, "-lm", "-o", client)
    found = output_of(client)
    assert printed.startswith("median error")
    assert found.startswith("at 175.00")

    library.unlink()
    assert output_of(PROGRAMS / "particle_filter", library) == printed
    assert output_of(client) == found
