"""The examples of the manual, and the demo."""

import re
import runpy
from pathlib import Path

import graphjit as gj
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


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
