"""The files that each format version has written still load, and give what they gave then."""

import runpy
from pathlib import Path

import graphjit as gj
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = sorted((ROOT / "test/fixtures/formats").iterdir(), key=lambda path: int(path.name[1:]))
MAKER = runpy.run_path(str(ROOT / "test/fixtures/make_format_fixtures.py"))

each_version = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
each_file_of_ops = pytest.mark.parametrize(
    "path",
    [path for folder in FOLDERS for path in sorted(folder.glob("ops*.gjit"))],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)


def test_the_version_that_is_written_has_a_fixture_for_every_op():
    advice = "run `tools/dev python test/fixtures/make_format_fixtures.py`, which only adds files"
    assert MAKER["current_folder"]() == FOLDERS[-1], advice
    assert not MAKER["missing_ops"](FOLDERS[-1]), advice


def test_a_folder_with_no_fixture_lacks_every_op(tmp_path):
    assert len(MAKER["missing_ops"](tmp_path)) > 90


@each_file_of_ops
def test_the_text_of_each_op_means_what_it_did(path):
    graph_opt = MAKER["graph_opt"]
    assert graph_opt(text=path.with_suffix(".txt").read_text()) == graph_opt(path)


@each_file_of_ops
def test_each_op_computes_what_it_did(path):
    expected = gj.load_checkpoint(path.with_name(f"expected{path.stem[3:]}.safetensors"))
    for name, graph in gj.load(path).items():
        if name in MAKER["UNRUNNABLE"]:
            continue
        results = graph(*MAKER["inputs_of"](graph))
        assert len(results) == sum(key.startswith(name + ".") for key in expected)
        for i, result in enumerate(results):
            wanted = expected[f"{name}.{i}"]
            assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(
                *(np.asarray(x).astype(np.longdouble) for x in (result, wanted)), rtol=1e-6
            )


@each_version
def test_a_program_goes_on_training_from_its_checkpoint(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program, data = gj.load(folder / "trainer.gjit"), iter(MAKER["batches"]())
    gj.load_checkpoint(folder / "checkpoint.safetensors", {**program.variables, "data": data})
    program["train"](data, 5)
    assert gj.load_checkpoint("trained.safetensors")["optimizer.step_count"] == 12
    prediction = program["predict"]({"x": np.eye(3, dtype=np.float32)}, 150)
    expected = gj.load_checkpoint(folder / "expected.safetensors")["predict"]
    np.testing.assert_allclose(prediction.y, expected, rtol=1e-4)
    assert prediction.details["mode"] == "plain"
    assert program["predict"].input_specs[0].shape == ("batch", 3)


@each_version
def test_an_iterator_goes_on_from_its_state(folder):
    data = iter(MAKER["batches"]())
    data.restore((folder / "iterator.state").read_bytes())
    expected = gj.load_checkpoint(folder / "expected.safetensors")["rest"]
    np.testing.assert_allclose(np.concatenate([y for _, y in data]), expected, rtol=1e-6)
