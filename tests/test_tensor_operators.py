"""Operators against NumPy, where a table or a reference function says more than a script could."""

import itertools
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from resident import LIMBER, limber
from test_scripts import ALL_ON_DEVICE, TESTS, assert_results, input_options

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5}


def check(folder, inputs, cases, tolerance=2e-5, prelude=""):
    """Compiles `cases`, from expression to expected value, with every size of `inputs` symbolic."""
    parameters = []
    for name, value in inputs.items():
        sizes = tuple(f"size{size}" for size in value.shape)
        parameters.append(f'{name}: R.Tensor({sizes}, "{value.dtype}")')
    script, output = folder / "cases.py", folder / "results.npz"
    script.write_text(
        f"@R.function\ndef main({', '.join(parameters)}):\n"
        f"    {prelude}\n    return ({', '.join(cases)},)\n"
    )
    options = list(input_options(inputs.values(), folder))
    for mode in [["--target", "opencl"]] if ALL_ON_DEVICE else [[], ["--reference"]]:
        limber("run", script, *options, "--output", output, *mode)
        assert_results(output, list(cases.values()), tolerance)


def random(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype("float32")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


erf = np.vectorize(math.erf)

# Each entry takes x, y or both. y is positive, and x is negative in places if its dtype allows.
ON_ANY = {
    "minimum(x, y)": np.minimum,
    "maximum(x, y)": np.maximum,
    "equal(x, y)": np.equal,
    "not_equal(x, y)": np.not_equal,
    "less(x, y)": np.less,
    "less_equal(x, y)": np.less_equal,
    "greater(x, y)": np.greater,
    "greater_equal(x, y)": np.greater_equal,
    "logical_and(x, y)": np.logical_and,
    "logical_or(x, y)": np.logical_or,
    "logical_xor(x, y)": np.logical_xor,
    "logical_not(x)": lambda x, y: np.logical_not(x),
    "isnan(x)": lambda x, y: np.isnan(x),
    "isinf(x)": lambda x, y: np.isinf(x),
    "isfinite(x)": lambda x, y: np.isfinite(x),
    "where(R.less(x, y), y, x)": lambda x, y: np.where(x < y, y, x),
    "min(x, 1)": lambda x, y: x.min(1),
    "max(x, 0)": lambda x, y: x.max(0),
    "argmin(x, 1)": lambda x, y: x.argmin(1),
    "argmax(x, 0)": lambda x, y: x.argmax(0),
    "sort(x)": lambda x, y: np.sort(x),
    "median(x)": lambda x, y: np.sort(x, None)[(x.size - 1) // 2],
}
ON_BITS = {
    "bitwise_and(x, y)": np.bitwise_and,
    "bitwise_or(x, y)": np.bitwise_or,
    "bitwise_xor(x, y)": np.bitwise_xor,
    "bitwise_not(x)": lambda x, y: ~x,
}
ON_NUMBERS = {
    "add(x, y)": np.add,
    "subtract(x, y)": np.subtract,
    "multiply(x, y)": np.multiply,
    "floor_divide(x, y)": np.floor_divide,
    "floor_mod(x, y)": np.mod,
    "mod(x, y)": np.fmod,
    "power(y, y)": lambda x, y: y**y,
    "ewise_fma(x, y, x)": lambda x, y: x * y + x,
    "clip(x, 1, 5)": lambda x, y: np.clip(x, 1, 5),
    "negative(x)": lambda x, y: -x,
    "abs(x)": lambda x, y: abs(x),
    "sign(x)": lambda x, y: np.sign(x),
    "square(x)": lambda x, y: x * x,
    "nn.relu(x)": lambda x, y: np.maximum(x, 0),
    "nn.relu6(x)": lambda x, y: np.clip(x, 0, 6),
    "sum(x, 1)": lambda x, y: x.sum(1, x.dtype),
    "prod(x, 0)": lambda x, y: x.prod(0, x.dtype),
    "cumsum(x, 1)": lambda x, y: x.cumsum(1, x.dtype),
    "cumprod(x, 0)": lambda x, y: x.cumprod(0, x.dtype),
    "mean(x, 1)": lambda x, y: x.mean(1).astype(x.dtype),
    **{
        f"{name}(x)": lambda x, y, name=name: getattr(np, name)(x.astype(float)).astype(x.dtype)
        for name in ("floor", "ceil", "trunc", "round")
    },
}
ON_INTEGERS = {
    "divide(x, y)": lambda x, y: (x - np.fmod(x, y)) // y,
    "left_shift(x, y)": np.left_shift,
    "right_shift(x, y)": np.right_shift,
}
ON_FLOATS = {
    "divide(x, y)": np.divide,
    "atan2(x, y)": np.arctan2,
    "log_add_exp(x, y)": np.logaddexp,
    "sqrt(y)": lambda x, y: np.sqrt(y),
    "rsqrt(y)": lambda x, y: y**-0.5,
    "log(y)": lambda x, y: np.log(y),
    "acosh(y)": lambda x, y: np.arccosh(y),
    "erf(x)": lambda x, y: erf(x),
    "sigmoid(x)": lambda x, y: sigmoid(x),
    "nn.silu(x)": lambda x, y: x * sigmoid(x),
    "nn.gelu(x)": lambda x, y: x * (1 + erf(x / 2**0.5)) / 2,
    "nn.gelu_tanh(x)": lambda x, y: x * sigmoid((8 / np.pi) ** 0.5 * (x + 0.044715 * x**3)),
    "nn.leakyrelu(x, 0.25)": lambda x, y: np.maximum(x, x / 4),
    "nn.selu(x)": lambda x, y: 1.0507009873555 * np.where(x > 0, x, 1.6732632423544 * np.expm1(x)),
    "nn.softplus(x)": lambda x, y: np.logaddexp(x, 0),
    "variance(x, 1)": lambda x, y: x.var(1),
    "std(x, 1)": lambda x, y: x.std(1),
    **{
        f"{name}(x)": lambda x, y, name=name: getattr(np, name)(x)
        for name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{
        f"a{name}(x)": lambda x, y, name=name: getattr(np, "arc" + name)(x)
        for name in ("sin", "cos", "tan", "sinh", "tanh")
    },
}


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS])
def test_every_dtype(dtype, tmp_path):
    generator = np.random.default_rng(1)
    x, y = generator.integers(-100, 100, (3, 37)), generator.integers(1, 7, 37)
    if dtype == "bool":
        x, y, table = x > 0, y > 3, ON_ANY | ON_BITS
    elif dtype in INTEGERS:
        x, y = (abs(x) if dtype[0] == "u" else x).astype(dtype), y.astype(dtype)
        table = ON_ANY | ON_BITS | ON_NUMBERS | ON_INTEGERS
    else:
        # Every float holds these exactly. They travel as float64, since NumPy has no bfloat16.
        x, y, table = x / 128, y / 4 + 1, ON_ANY | ON_NUMBERS | ON_FLOATS
    cases = {}
    for call, reference in table.items():
        expected = np.asarray(reference(x, y))
        is_float = expected.dtype.kind == "f"
        cases[f'R.astype(R.{call}, "float64")' if is_float else f"R.{call}"] = expected
    prelude = f'x = R.astype(x, "{dtype}")\n    y = R.astype(y, "{dtype}")'
    check(tmp_path, {"x": x, "y": y}, cases, TOLERANCES.get(dtype, 1e-10), prelude)


def windows(x, taps, strides, padding, dilation, fill=0):
    """The array (batch, channel, places..., taps...)."""
    rank = len(taps)
    widths = [(0, 0), (0, 0), *zip(padding[:rank], padding[rank:], strict=True)]
    spans = [(count - 1) * gap + 1 for count, gap in zip(taps, dilation, strict=True)]
    padded = np.pad(x, widths, constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, 2 + rank)))
    return view[(..., *(slice(None, None, step) for step in (*strides, *dilation)))]


def convolve(x, w, strides, padding, dilation, groups):
    places, taps = "xyz"[: len(strides)], "pqr"[: len(strides)]
    data = np.split(windows(x, w.shape[2:], strides, padding, dilation), groups, 1)
    subscripts = f"nc{places}{taps},oc{taps}->no{places}"
    pairs = zip(data, np.split(w, groups), strict=True)
    return np.concatenate([np.einsum(subscripts, *pair) for pair in pairs], 1)


def convolve_transposed(x, w, strides, padding, extra, dilation, groups):
    rank = len(strides)
    size = (np.array(x.shape[2:]) - 1) * strides + (np.array(w.shape[2:]) - 1) * dilation + 1
    result = np.zeros((len(x), w.shape[1] * groups, *(size + extra)), x.dtype)
    for place, tap in itertools.product(np.ndindex(x.shape[2:]), np.ndindex(w.shape[2:])):
        data = x[(..., *place)].reshape(len(x), groups, -1)
        weight = w[(..., *tap)].reshape(groups, -1, w.shape[1])
        target = np.multiply(place, strides) + np.multiply(tap, dilation)
        result[(..., *target)] += np.einsum("ngi,gio->ngo", data, weight).reshape(len(x), -1)
    return result[(..., *map(slice, padding[:rank], size + extra - padding[rank:]))]


def window_attributes(rank):
    return [2, 1, 3][:rank], [1, 0, 2][:rank] + [2, 1, 0][:rank], [1, 2, 1][:rank]


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolution(rank, tmp_path):
    strides, padding, dilation = window_attributes(rank)
    extra, taps = [1, 0, 2][:rank], [3, 2, 1][:rank]
    x, w, v = random(2, 4, *[19, 5, 6][:rank]), random(6, 2, *taps), random(4, 3, *taps)
    plain = (strides, padding, dilation, 2)
    transposed = (strides, padding, extra, dilation, 2)
    expected = convolve(x, w, *plain)
    space, last = "DHW"[-rank:], [0, *range(2, 2 + rank), 1]
    layouts = (f"N{space}C", f"O{space}I", f"NC{space}3c")
    cases = {
        f"R.nn.conv{rank}d(x, w, {str(plain)[1:]}": expected,
        f"R.nn.conv{rank}d(R.permute_dims(x, {last}), R.permute_dims(w, {last}), "
        f"{str(plain + layouts)[1:]}": np.moveaxis(
            expected.reshape(2, 2, 3, *expected.shape[2:]), 2, -1
        ),
        f"R.nn.conv{rank}d_transpose(x, v, {str(transposed)[1:]}": convolve_transposed(
            x, v, *transposed
        ),
    }
    check(tmp_path, {"x": x, "w": w, "v": v}, cases)


def adaptive_mean(x, places):
    for axis in range(2, x.ndim):
        ends = np.arange(places + 1) * x.shape[axis] / places
        spans = [range(math.floor(a), math.ceil(b)) for a, b in itertools.pairwise(ends)]
        x = np.stack([x.take(span, axis).mean(axis) for span in spans], axis)
    return x


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_pooling(rank, tmp_path):
    x = random(2, 3, *[19, 5, 6][:rank])
    attributes = ([3] * rank, *window_attributes(rank))
    taps, text = tuple(range(-rank, 0)), str(attributes)[1:-1]
    seen = windows(x, *attributes, np.nan)
    cases = {
        f"R.nn.max_pool{rank}d(x, {text})": np.nanmax(seen, taps),
        f"R.nn.avg_pool{rank}d(x, {text}, count_include_pad=False)": np.nanmean(seen, taps),
        f"R.nn.avg_pool{rank}d(x, {text}, count_include_pad=True)": np.nan_to_num(seen).mean(taps),
        f"R.nn.adaptive_avg_pool{rank}d(x)": x,
        f"R.nn.adaptive_avg_pool{rank}d(x, 1)": adaptive_mean(x, 1),
        f"R.nn.adaptive_avg_pool{rank}d(x, 4)": adaptive_mean(x, 4),
    }
    check(tmp_path, {"x": x}, cases)


def attend(q, k, v, bias=0, scale=None, is_seen=True):
    k, v = (np.repeat(x, q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = np.einsum("bshd,bthd->bhst", q, k) * (scale or q.shape[3] ** -0.5) + bias
    weights = np.exp(scores) * is_seen
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-30)
    return np.einsum("bhst,bthd->bshd", weights, v)


@pytest.mark.parametrize(("queries", "keys", "key_heads"), [(3, 19, 4), (7, 5, 2), (3, 0, 1)])
def test_attention(queries, keys, key_heads, tmp_path):
    q, k = random(2, queries, 4, 8), random(2, keys, key_heads, 8)
    v, bias = random(2, keys, key_heads, 6), random(2, 1, queries, keys)
    bias[0, 0, 1] = -np.inf
    ahead = np.arange(keys) - np.arange(queries)[:, None]
    age = keys - queries - ahead
    cases = {
        "R.nn.attention(q, k, v)": attend(q, k, v),
        "R.nn.attention_bias(q, k, v, bias, scale=0.5)": attend(q, k, v, bias, 0.5),
        'R.nn.attention(q, k, v, causal_mask="TopLeft")': attend(q, k, v, is_seen=ahead <= 0),
        'R.nn.attention(q, k, v, causal_mask="BottomRight", window_size=2)': attend(
            q, k, v, is_seen=(age >= 0) & (age < 2)
        ),
    }
    check(tmp_path, {"q": q, "k": k, "v": v, "bias": bias}, cases)


def test_einsum(tmp_path):
    inputs = {"a": random(2, 3, 3), "b": random(2, 3, 4), "c": random(4), "d": random(1, 4, 5)}
    equations = {
        "bij,bjk->kbi": "ab",
        "bii": "a",
        "bii->ib": "a",
        "...ij,...jk": "bd",
        "bij, bjk, k -> i": "abc",
        "i,j": "cc",
        "b...->...": "b",
        "ba...": "b",
    }
    cases = {
        f'R.einsum(({", ".join(names)},), "{equation}")': np.einsum(
            equation, *(inputs[name] for name in names)
        )
        for equation, names in equations.items()
    }
    check(tmp_path, inputs, cases)


def test_concat_of_many_parts(tmp_path):
    x, y = random(3, 2), random(3, 5)
    names = ["y" if i % 7 == 0 else "x" for i in range(1100)]
    expected = np.concatenate([{"x": x, "y": y}[name] for name in names], 1)
    check(tmp_path, {"x": x, "y": y}, {f"R.concat([{', '.join(names)}], axis=1)": expected})


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("nn.conv2d(x, x, groups=2)", "channels"),
        ("nn.conv2d(x, x, strides=0)", "strides has the value 0"),
        ("nn.conv2d(x, x, padding=[1, 1, 1])", "padding has 3 values"),
        ('nn.conv2d(x, x, data_layout="NCHH")', "must name each axis"),
        ("nn.conv1d(x, x)", "does not fit the layout NCW"),
        ("nn.max_pool2d(x, 9)", "negative"),
        ("nn.attention(x, x, x, window_size=2)", "needs a causal_mask"),
        ("nn.group_norm(x, x, x, 2, 1, [2])", "3 channels do not divide into 2 groups"),
        ("nn.pad(x, [1, 1])", "needs 8"),
        ("topk(x, 6)", "only 5 elements"),
        ("scatter_elements(x, x, x)", "indices must be integers"),
        ('einsum([x], "ij")', "does not fit"),
        ('einsum([x], "ijkl->m")', "in no operand"),
        ('image.resize2d(x, (2, 2), method="area")', "must be one of"),
    ],
)
def test_refusal(call, words, tmp_path):
    script = tmp_path / "refused.py"
    script.write_text(
        f'@R.function\ndef main(x: R.Tensor((2, 3, 4, 5), "float32")):\n    return R.{call}\n'
    )
    assert words in limber("opt", script, "--passes", "", status=1).splitlines()[0]


def test_reference_page_is_current():
    generator = Path(LIMBER).with_name("operator_reference")
    page = subprocess.check_output([generator], encoding="utf-8")
    stored = (TESTS.parent / "docs" / "operators.md").read_text("utf-8")
    assert stored == page, "run: build/operator_reference > docs/operators.md"
