"""Each op against NumPy. A case is an expression in `xp`, which is NumPy or graphjit."""

import math
import re
import types
from typing import Any

import graphjit as gj
import numpy as np
import pytest

pytestmark = pytest.mark.any_device

rng = np.random.default_rng(0)
square = rng.standard_normal((3, 3)).astype(np.float32)
ARRAYS = {
    "x": rng.standard_normal((3, 4)).astype(np.float32),
    "y": rng.standard_normal((3, 4)).astype(np.float32),
    "u": rng.uniform(0.1, 0.9, (3, 4)).astype(np.float32),
    "t": rng.standard_normal((2, 3, 4)).astype(np.float32),
    "v": np.array([0.5, -1.0, 2.0, 0.25], np.float32),
    "odd": np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1.5], np.float32),
    "gaps": np.array([[1, np.nan, -2], [np.nan] * 3, [-np.inf, np.nan, 4]], np.float32),
    "i": rng.integers(-9, 10, (3, 4)).astype(np.int32),
    "j": rng.integers(1, 4, (3, 4)).astype(np.int32),
    "k": np.array([2, 0, 2, 1]),
    "a": square,
    "spd": square @ square.T + np.eye(3, dtype=np.float32),
}


def each(names: str, *templates: str) -> list[str]:
    return [f"xp.{name}{template}" for name in names.split() for template in templates]


CASES = {
    "unary": [
        *each("positive negative abs absolute sign square floor ceil trunc round rint", "(x * 3)"),
        *each("real imag conj reciprocal sqrt rsqrt exp exp2 expm1 log log1p log2 log10", "(u)"),
        *each("sigmoid erf sin cos tan asin acos atan sinh cosh tanh asinh atanh", "(u)"),
        *each("arcsin arccos arctan arcsinh arctanh", "(u)"),
        *each("acosh arccosh", "(u + 1)"),
        *each("isnan isinf isfinite signbit nan_to_num", "(odd)"),
        *each("logical_not bitwise_invert bitwise_not invert", "(i)"),
        *each("round", "(x, 2)", "(x * 99, decimals=-1)", "(odd, 1)", "(i, 1)", "(i * 5, -1)"),
        "x.round(1), xp.round(xp.astype(j * 25, xp.uint8), -1), xp.round(i, -12)",
    ],
    "binary": [
        *each("add subtract multiply divide true_divide maximum minimum", "(x, v)"),
        *each("atan2 arctan2 hypot logaddexp copysign nextafter", "(x, y)"),
        *each("pow power", "(u, y)"),
        *each("floor_divide remainder mod equal not_equal less less_equal", "(i, j)"),
        *each("greater greater_equal logical_and logical_or logical_xor", "(i, j)"),
        *each("bitwise_and bitwise_or bitwise_xor bitwise_left_shift left_shift", "(i, j)"),
        *each("bitwise_right_shift right_shift", "(i, j)"),
        *each("isclose allclose", "(x, y, rtol=0.5, atol=0.2)", "(odd, odd, equal_nan=True)"),
        *each("clip", "(x, -0.5, 0.5)", "(x, max=y)", "(x, a_min=0, a_max=None)"),
        "xp.where(x > 0, x, 0)",
        *each("array_equal", "(x, x)", "(x, y)", "(x, v)", "(x, x.T)", "(x[:0], y[:0])"),
        *each("array_equal", "(odd, odd)", "(odd, odd, equal_nan=True)", "(k, k * 1.0)"),
        *each("array_equal", "(v[v > 0], v[v != -1])", "(v[v < 3], v[:3])", "(v[v > 0], v[v > 1])"),
        "xp.nan_to_num(odd, nan=1, posinf=2, neginf=3)",
    ],
    "operators": [
        *(f"i {op} j, i {op} 2, 7 {op} j" for op in "+ - * // % ** & | ^ << >>".split()),
        *(f"i {op} j, 1 {op} j" for op in "== != < <= > >=".split()),
        "x / y, 2 / y, x @ v, -x, +x, abs(x), ~i, *divmod(i, j), *divmod(7, j)",
    ],
    "indexing": [
        "x[1], x[-1, 2], x[:, 1:3], x[::-1, ::2], x[..., None, 0], x[None]",
        "x[k[:2]], x[[0, 2], [1, 3]], x[[]], t[0, :, k], x[x > 0], x[k[0], k[1]]",
        "*x, x.T, t.mT",
        *each("take", "(x, k)", "(x, k, axis=1)"),
        "xp.take_along_axis(x, j, axis=1)",
        *each("diagonal trace", "(x)", "(t, offset=1, axis1=1, axis2=2)"),
        *each("nonzero where flatnonzero argwhere", "(i > 0)"),
        *each("unravel_index", "(j * 7, (2, 3, 4))", "(xp.argmax(x), x.shape)", "(k[:0], 0)"),
    ],
    "reductions": [
        *each("sum prod mean var std max min amax amin", "(x)", "(t, axis=(0, 2), keepdims=True)"),
        *each("argmax argmin median", "(x)", "(x, 1, keepdims=True)"),
        *each("average", "(x)", "(x, weights=u)", "(x, 1, u[0], keepdims=True)"),
        "xp.average(t, axis=(2, 1), weights=u.T), xp.average(i, axis=0, weights=u[:, 0]) > 0",
        *each("quantile", "(x, 0.3)", "(t, u[:2], axis=(0, 2), keepdims=True)", "(x, u[0], 1)"),
        "xp.quantile(v, 0.0), xp.quantile(v, 1.0), xp.quantile(odd[4:], 0.0)",
        *each("all any count_nonzero", "(i > 0)", "(i > 0, axis=0)"),
        *each("var std", "(x, axis=0, ddof=1)", "(x, correction=1)"),
        *each("cumsum cumprod", "(x)", "(x, axis=1, dtype=xp.float64)"),
        *each("cumulative_sum cumulative_prod", "(x, axis=0, include_initial=True)"),
        *each("cummax cummin logsumexp", "(x, axis=1)"),
        *each("diff", "(x)", "(x, 2, axis=0, prepend=y)"),
        "xp.sum(i), xp.sum(i, dtype=xp.int16), xp.max(x, initial=9)",
    ],
    "statistics": [
        *each("nansum nanmean nanmax nanmin", "(gaps)", "(gaps, 0)", "(gaps, -1, keepdims=True)"),
        *each("nansum nanmean", "(x[:0], axis=0)", "(gaps, 1, xp.float64)"),
        *each("nansum nanmax nanmin", "(i, axis=1)", "(i > 0)"),
        *each("nanmax nanmin", "(gaps, 1, initial=0)", "(gaps, 1, initial=xp.nan)"),
        *each("percentile", "(x, 30)", "(t, u[0] * 100, -1, keepdims=True)", "(gaps, 100, 0)"),
        *each("bincount", "(k)", "(k, minlength=5)", "(k[:0])", "(k > 0)"),
        "xp.bincount(k, xp.astype(v, xp.float64))",
        *(
            f"xp.astype(xp.{case}, xp.float32)"
            for case in [
                *("cov(x)", "cov(v)", "cov(x, v, bias=True)", "cov(x, y, False, ddof=2)", "cov(i)"),
                *("cov(x[:1], rowvar=False)", "cov(x[:0])", "cov(v, v * v, rowvar=False)"),
                *("interp(x, xp.sort(v), u[0])", "interp(odd, xp.sort(v), v, left=7, right=8)"),
                *("interp(k, xp.sort(k), v)", "interp(x, v[:1], v[1:2])"),
                "interp(xp.arange(12) / 2, xp.arange(6), odd[[0, 2, 2, 5, 3, 4]])",
                "interp(k + 2**40, xp.arange(2) * 4 + 2**40, v[:2])",
            ]
        ),
    ],
    "methods": [
        "x.sum(), x.mean(axis=0), x.max(1), x.argmin(), x.std(ddof=1), (x > 0).any()",
        "x.reshape(2, -1), x.reshape((12,)), x.flatten(), t.transpose(2, 0, 1), t.transpose()",
        "x.astype(xp.int8), x.clip(0, 1), x.dot(v), x.cumsum(0), x[None].squeeze(), x.copy()",
    ],
    "sorting": [
        *each("sort argsort", "(x)", "(x, axis=0)", "(x, axis=None)"),
        "xp.searchsorted(xp.sort(v), x, side='right')",
        "xp.isin(i, j, invert=True)",
        *each("unique unique_all", "(i)"),
        *each("unique", "(gaps, True, True, True)", "(i, return_counts=True)", "(k, True)"),
        *each("unique", "(gaps, equal_nan=False)", "(k[:0], return_inverse=True)"),
        "xp.sort(xp.unique_values(i))",
        *each("unique_counts unique_inverse", "(k)"),
    ],
    "creation": [
        *each("zeros ones", "((2, 3), xp.int8)", "(2, dtype=xp.float32)"),
        *each("zeros_like ones_like", "(x)", "(x, dtype=xp.bool)"),
        "xp.empty((0, 2), xp.float32), xp.empty_like(x[:0])",
        "xp.full((2,), 7), xp.full_like(x, 7)",
        *each("arange", "(4)", "(9, 2, -3)", "(0, 1, 0.25, dtype=xp.float32)"),
        "xp.linspace(0, 1, 4, endpoint=False, dtype=xp.float32)",
        "xp.eye(2, 3, k=1, dtype=xp.int32), xp.identity(3, xp.int8), xp.identity(0, xp.float32)",
        *each("tril triu diag", "(x, k=1)"),
        *each("meshgrid", "(v, v[:2])", "(v, v[:2], indexing='ij')"),
        *each("asarray array", "([[1, 2], [3, 4]])", "([True])", "([v, v])", "(x, xp.float64)"),
        "xp.astype(x, xp.float16)",
    ],
    "manipulation": [
        "xp.reshape(x, (2, -1)), xp.ravel(t), xp.matrix_transpose(t)",
        "xp.expand_dims(x, (0, -1)), xp.squeeze(x[:1], axis=0)",
        *each("transpose permute_dims", "(t, (1, 2, 0))"),
        "xp.moveaxis(t, 0, -1), xp.swapaxes(t, 0, 1), xp.broadcast_to(v, (2, 4))",
        "xp.broadcast_arrays(x, v)",
        *each("concat concatenate", "([x, y], axis=1)", "((x, v), axis=None)", "(t, axis=-1)"),
        *each("stack", "([x, y])", "(t, axis=2)"),
        *each("hstack vstack", "([x, y])"),
        *each("column_stack", "([v, x.T])", "([v[0], v[1]])", "([t, t])"),
        *each("append", "(x, v)", "(x, y, axis=-1)", "(k, 7)", "(v[:0], v[0])"),
        *each("atleast_1d atleast_2d", "(v[0])", "(v)", "(t)"),
        *each("array_split", "(x, 3, axis=-1)", "(x, 5)", "(x, [1, 2])", "(v[v > 0], 2)"),
        "xp.unstack(x, axis=1)",
        *each("split", "(x, 2, axis=1)", "(x, [1, 2])"),
        *each("flip", "(x)", "(x, axis=0)"),
        *each("roll", "(x, 1)", "(x, (1, 2), axis=(0, 1))"),
        "xp.tile(v, (2, 2)), xp.repeat(x, 2, axis=0), xp.repeat(v, k)",
        "xp.repeat(v, k * 0), xp.repeat(x, k[::-1] // 2, axis=1), xp.repeat(v[:0], k[:0])",
        *each("pad", "(x, 1)", "(x, (1, 2), 'edge')", "(x, ((0, 1), (2, 0)), constant_values=5)"),
    ],
    "linalg": [
        *each("matmul dot linalg.matmul", "(x, y.T)"),
        "xp.outer(v, v), xp.vecdot(x, v), xp.einsum('bij,ij->b', t, x)",
        *each("tensordot", "(t, x)", "(t, x, axes=([2], [1]))", "(x, v, 1)"),
        *each("kron", "(x, y)", "(v, t)", "(i, j[0])", "(k, 2)", "(v[0], v[1])", "(x[:0], v)"),
        *each("cross", "(a, spd[0])", "(x, y, axis=0)"),
        *each("convolve", "(v, x[0, :3])", "(v[:2], v, 'same')", "(v[:3], v, mode='valid')"),
        *each("convolve", "(i[0], j[0], 'same')", "(k > 1, k < 1)", "(v[0], v)"),
        *each("convolve", "(v, odd[1:3])", "(v[v > 0], v[v < 0], 'valid')"),
        *each("linalg.cholesky", "(spd)", "(spd, upper=True)"),
        *each(
            "linalg.inv linalg.det linalg.slogdet linalg.vector_norm linalg.matrix_norm", "(spd)"
        ),
        *each("linalg.diagonal linalg.trace", "(t, offset=1)"),
        "xp.linalg.solve(spd, x), xp.linalg.matrix_power(a, 3), xp.linalg.cross(a, spd)",
        *each("linalg.norm", "(x, 'fro')", "(x, ord=1, axis=0, keepdims=True)"),
    ],
}

# What NumPy lacks, with what it means in NumPy's terms.
EQUIVALENTS = {
    "xp.one_hot(k, 3, dtype=xp.int32)": "xp.eye(3, dtype=xp.int32)[k]",
    "xp.top_k(x, 2)": "-xp.sort(-x)[:, :2], xp.argsort(-x)[:, :2]",
    "xp.sort(x, descending=True)": "-xp.sort(-x)",
    "xp.bitcast(x, xp.int32)": "x.view(xp.int32)",
    "xp.flatten(t, 1)": "t.reshape(2, 12)",
    "xp.dynamic_slice(x, [k[3], k[0]], (2, 2))": "x[1:3, 2:4]",
    "xp.dynamic_update_slice(v, v[:2], [k[0]])": "v[[0, 1, 0, 1]]",
    "xp.put_along_axis(v, k[:2], v[2:], axis=0)": "v[[3, 1, 2, 3]]",
    "v.at[1:3].set(0), v.at[k].add(1)": "v * (xp.arange(4) % 3 == 0), v + xp.float32([1, 1, 2, 0])",
    "xp.bincount(k, length=2), xp.bincount(k, v, length=3)": "k[:2] * 0 + 1, "
    "xp.bincount(k, v).astype('f')",
    "xp.bincount(k, i[0])": "xp.bincount(k, i[0]).astype(int)",
    "xp.round(v * 1e38, 2), xp.round(v, 50), xp.round(v, -50)": "v * 1e38, v, v * 0",
    "xp.round(k * 5 + 10**18 + 1, -1)": "(k > 0) * 10 + 10**18",
    "xp.average(xp.astype(k, xp.float16), weights=k * 0 + 100000)": "xp.float16(1.25)",
    "xp.sliding_windows(v, 0, 3)": "xp.stack([v[:3], v[1:]])",
    "xp.overlap_add(x, 0, 12, stride=4)": "x.ravel()",
    "xp.linalg.solve_triangular(spd, x, lower=True)": "xp.linalg.solve(xp.tril(spd), x)",
    "xp.nn.softmax(x, axis=0)": "xp.exp(x) / xp.exp(x).sum(0)",
    "xp.nn.leaky_relu(x, 0.5), xp.nn.relu(x)": "xp.maximum(x, x / 2), xp.maximum(x, 0)",
    "xp.nn.layer_norm(x, v, eps=0)": "(x - x.mean(1)[:, None]) / x.std(1)[:, None] * v",
    "xp.nn.mse_loss(x, y, reduction='sum')": "((x - y) ** 2).sum()",
    "xp.nn.cross_entropy(x, k[:3])": "(xp.logsumexp(x, 1) - x[[0, 1, 2], k[:3]]).mean()",
    "xp.nn.attention(x, y, u, causal=True)[0]": "u[0]",
    "xp.nn.max_pool1d(t, 2, stride=1)": "xp.maximum(t[:, :2], t[:, 1:])",
    "xp.nn.conv1d(t, x.T[None], stride=2, padding=[(2, 0)])": "xp.pad(t[:, ::2] @ x.T, "
    "((0, 0), (1, 0), (0, 0)))",
}

NUMPY = types.SimpleNamespace(
    **{name: getattr(np, name) for name in np.__all__},
    rsqrt=lambda x: 1 / np.sqrt(x),
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    erf=lambda x: np.vectorize(math.erf)(x).astype(x.dtype),
    cummax=np.maximum.accumulate,
    cummin=np.minimum.accumulate,
    logsumexp=np.logaddexp.reduce,
)


def evaluate(expression: str, xp: Any, arrays: dict[str, Any]) -> list[Any]:
    value = eval(f"({expression})", {"xp": xp, **arrays})
    return list(value) if isinstance(value, tuple | list) else [value]


def compare(pairs: dict[str, str]) -> None:
    """One function holds all the cases, since compiling each alone would take far longer."""
    results = gj.jit(lambda arrays: [evaluate(case, gj, arrays) for case in pairs])(ARRAYS)
    for (case, reference), values in zip(pairs.items(), results, strict=True):
        for got, expected in zip(values, evaluate(reference, NUMPY, ARRAYS), strict=True):
            assert isinstance(got, gj.Tensor), case
            assert (got.dtype, got.shape) == (np.asarray(expected).dtype, np.shape(expected)), case
            np.testing.assert_allclose(got, expected, rtol=2e-5, atol=2e-6, err_msg=case)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("group", CASES)
def test_ops_match_numpy(group: str) -> None:
    compare({case: case for case in CASES[group]})


def test_other_ops_match_their_meaning() -> None:
    compare(EQUIVALENTS)


def test_every_op_has_a_case() -> None:
    text = " ".join([*EQUIVALENTS, *(case for group in CASES.values() for case in group)])
    tested = set(re.findall(r"xp\.(\w+)", text))
    apart = "FloatInfo IntegerInfo broadcast_shapes can_cast finfo from_dlpack iinfo isdtype"
    apart += " promote_types result_type"
    ops = {name for name in dir(gj._core.ops) if not name.startswith("_")}
    assert ops - tested == set(apart.split())


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64", "bool"])
def test_combining_updates_count_every_index(dtype: str) -> None:
    base, k = abs(ARRAYS["i"]).astype(dtype), ARRAYS["k"]
    ufuncs = {"mul": np.multiply, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}
    subscripts = [k, np.s_[k - 3, 1::2], np.s_[:, k.reshape(2, 2)], (k, k), np.s_[1:, ::-1], k[:0]]
    cases = [
        (name, subscript, np.resize([3, 0, 5, 2, 4], base[subscript].shape).astype(dtype))
        for name in ufuncs
        for subscript in [*subscripts, 1, base > 2, (1, 2)]
    ]
    results = gj.jit(lambda x: [getattr(x.at[i], name)(value) for name, i, value in cases])(base)
    for got, (name, subscript, value) in zip(results, cases, strict=True):
        expected = base.copy()
        ufuncs[name].at(expected, subscript, value)
        np.testing.assert_array_equal(got.numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "case",
    [
        "v.at[k].mul(v * v), v.at[k].max(v[::-1] + 0.1), v.at[k].min(v[::-1] + 0.1)",
        "xp.convolve(v, v[1:], 'same'), xp.kron(v, v), xp.cov(v, v * v), xp.round(v + 0.01, 1)",
        "xp.interp(xp.append(v * 0.9, xp.inf), xp.sort(v), v * v), xp.bincount(k, v, length=2)",
        *each("nansum nanmean nanmax nanmin", "(xp.where(k == 2, xp.nan, v))"),
    ],
)
def test_compositions_work_under_transforms(case: str) -> None:
    code = compile(f"({case},)", "case", "eval")

    def f(v: Any) -> gj.Tensor:
        names = {"xp": gj, "v": v, "k": gj.asarray(ARRAYS["k"])}
        return gj.sum(gj.sin(gj.concat(eval(code, names), axis=None)))

    v = ARRAYS["v"].astype(np.float64)
    steps = 1e-6 * np.eye(4)
    batched = gj.jit(gj.vmap(f))
    slopes = (batched(v + steps) - batched(v - steps)) / 2e-6
    np.testing.assert_allclose(gj.grad(f)(v), slopes, atol=1e-6)
    with_named_size = gj.jit(f, input_specs=[gj.Spec(["n"], gj.float64)])
    np.testing.assert_allclose(with_named_size(v), f(gj.asarray(v)))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("xp.where(v > 0, v)", "both x1 and x2"),
        ("xp.round(k, -19)", "at least -18"),
        ("xp.bincount(k - 1)", "-1 is less than 0"),
        ("xp.bincount(v)", "must be integers"),
        ("xp.bincount(k, v[:1])", "1 weights for 4 elements"),
        ("xp.bincount(k, minlength=1, length=2)", "not both"),
        *((case, "in range for 2") for case in each("unravel_index", "(k, 2)", "(k - 1, 2)")),
        ("xp.interp(v, v, v[:2])", "xp has 4 elements, but fp has 2"),
        ("xp.interp(v, v[:0], v[:0])", "got 0 points"),
        ("xp.percentile(v, 101)", "from 0 to 100"),
        ("xp.nanmax(v[:0])", "hold 0 elements"),
        ("xp.convolve(v, v[:0])", "has 0 elements"),
        ("xp.convolve(v, v, 'wrap')", "unknown mode"),
        ("xp.cov(t)", "a vector or a matrix"),
        ("xp.jit(lambda x: xp.cov(x[x[:, 0] == x[0, 0]]))(x)", "only a static count"),
        ("xp.jit(lambda x: x - x[:1], input_specs=[xp.Spec(['n'])])(v)", r"x\[0\]\[None\]"),
        ("xp.asarray(['text']).nbytes", "no fixed size"),
    ],
)
def test_refusals(case: str, message: str) -> None:
    with pytest.raises(gj.Error, match=message):
        evaluate(case, gj, ARRAYS)


def test_nbytes() -> None:
    assert gj.ones((2, 3), gj.float16).nbytes == gj.Variable(gj.ones(3)).nbytes == 12
    assert gj.jit(lambda x: x[x > 0].nbytes)(ARRAYS["v"]) == 12


def test_ops_run_at_once_outside_jit() -> None:
    x = gj.asarray(ARRAYS["x"])
    np.testing.assert_allclose(gj.sum(gj.exp(x) * 2, axis=0), (np.exp(x) * 2).sum(0), rtol=1e-6)


def test_facts_about_dtypes() -> None:
    assert gj.broadcast_shapes((2, 1), (3,)) == (2, 3)
    assert gj.promote_types(gj.uint8, "int8") == np.int16
    assert gj.result_type(gj.int32, gj.ones(1, gj.float16), 1.0) == gj.float16
    assert gj.can_cast(gj.int8, gj.int16)
    assert not gj.can_cast(gj.int16, gj.int8)
    assert gj.isdtype(gj.int8, ("bool", "integral"))
    assert not gj.isdtype(gj.int8, gj.uint8)
    assert gj.finfo(gj.float32).eps == np.finfo(np.float32).eps
    assert gj.iinfo(gj.uint64).max == 2**64 - 1


def test_python_numbers_are_weak() -> None:
    assert (gj.asarray(1).dtype, gj.asarray([1, 2.0]).dtype) == (gj.int64, gj.float32)
    assert (gj.ones(1, gj.float16) * 2.5).dtype == gj.float16
    assert (gj.ones(1, gj.float16) * np.float32(2.5)).dtype == gj.float32
    assert gj.asarray([0.1], gj.float64).item() == 0.1
    assert gj.asarray(2**64 - 1).item() == 2**64 - 1


def test_an_integer_that_only_uint64_holds_is_weak_too():
    huge = 0x9E3779B97F4A7C15
    assert (gj.asarray([1], gj.uint64) * huge).tolist() == [huge]
    assert (gj.asarray([1], gj.uint8) * gj.asarray(huge)).tolist() == [huge]
    assert (gj.asarray([1.0]) * huge).dtype == gj.float32
    for dtype in gj.int64, gj.uint32:
        with pytest.raises(gj.ValueError, match=f"{huge} does not fit"):
            gj.asarray([1], dtype) * huge
