"""limber.compile on exported programs: sizes, structure, state, control flow and errors."""

import collections
import inspect
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close

import limber

LIMBER = os.path.join(os.path.dirname(limber.__file__), "bin", "limber")
ROWS = {0: Dim("rows")}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def compiled(function, *example, dynamic=True, **options):
    shapes = tuple({axis: Dim.AUTO for axis in range(x.ndim)} for x in example)
    program = export(Function(function), example, dynamic_shapes=(shapes,) if dynamic else None)
    return limber.compile(program, **options)


def agrees(function, *calls):
    """It is exported for the first call."""
    fast = compiled(function, *calls[0])
    for inputs in calls:
        assert_close(fast(*inputs), function(*inputs), atol=1e-4, rtol=1e-4)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_sizes_are_symbols_with_their_names_and_bounds():
    model = nn.Sequential(nn.Linear(4, 3), nn.GELU())
    shapes = ({0: Dim("batch", max=9)},)
    fast = limber.compile(export(model, (torch.randn(2, 4),), dynamic_shapes=shapes))
    assert "float32[batch, 4]) -> float32[batch, 3]" in repr(fast.module["main"].signature)
    for batch in 0, 1, 9:
        x = torch.randn(batch, 4)
        assert_close(fast(x), model(x))
    with pytest.raises(limber.InvalidArgumentError, match="batch is 10.*upper bound is 9"):
        fast(torch.randn(10, 4))


def test_dims_fixes_a_symbol():
    program = export(nn.ReLU(), (torch.randn(2, 4),), dynamic_shapes=(ROWS,))
    assert "float32[5, 4]" in repr(limber.compile(program, dims={"rows": 5}).module["main"])


def test_a_derived_size_is_checked():
    function = Function(lambda x: x.reshape(-1, 2).sum(1))
    fast = limber.compile(
        export(function, (torch.ones(6),), dynamic_shapes=(({0: 2 * Dim("n")},),))
    )
    assert fast(torch.ones(10)).tolist() == [2] * 5
    with pytest.raises(limber.InvalidArgumentError, match="only for sizes where"):
        fast(torch.ones(7))


def test_a_branch_that_tracing_took_is_checked():
    fast = compiled(lambda x: x + 1 if x.shape[0] % 3 == 0 else x - 1, torch.zeros(6))
    assert fast(torch.zeros(9)).tolist() == [1] * 9
    with pytest.raises(limber.InvalidArgumentError, match=r"% 3 == 0, but \w+ is 4"):
        fast(torch.zeros(4))


@pytest.mark.parametrize("strict", [False, True])
def test_guards_find_keywords_in_a_saved_program(strict, tmp_path):
    class Keywords(nn.Module):
        def forward(self, x, **rest):
            return x + 1 if rest["y"][0].shape[0] > x.shape[0] else x

    x, y = torch.zeros(3), torch.zeros(5)
    shapes = torch.export.ShapesCollection()
    shapes[x] = shapes[y] = {0: Dim.AUTO}
    program = export(Keywords(), (x,), {"y": [y]}, dynamic_shapes=shapes, strict=strict)
    torch.export.save(program, tmp_path / "model.pt2")
    fast = limber.compile(tmp_path / "model.pt2")
    assert fast(torch.zeros(2), y=[x]).tolist() == [1, 1]
    with pytest.raises(limber.InvalidArgumentError, match="only for sizes where"):
        fast(y, y=[x])


def test_a_squeeze_of_a_size_that_becomes_1_is_refused():
    with pytest.raises(limber.InvalidArgumentError, match="squeeze"):
        compiled(lambda x: x.squeeze(0), torch.ones(2, 3))(torch.ones(1, 3))


def test_sizes_that_depend_on_data():
    def function(x):
        kept = x[x > 0]
        return torch.cat([kept, kept * 2]), x.nonzero(), torch.zeros(kept.shape[0] + 1)

    agrees(function, [torch.randn(9)], [-torch.ones(4)], [torch.ones(1)])


def test_numbers_that_are_read_from_tensors():
    def function(x, count):
        n = count.item()
        torch._check(n >= 1)
        return x.new_ones(n) * x.max().item(), n + 1

    agrees(function, [torch.randn(3), torch.tensor(4)], [torch.randn(5), torch.tensor(1)])
    with pytest.raises(limber.InvalidArgumentError, match="the model requires"):
        compiled(function, torch.randn(3), torch.tensor(4))(torch.randn(3), torch.tensor(0))


def test_an_assertion_on_a_tensor():
    def function(x):
        torch._assert_async((x > 0).all(), "x must be {positive}")
        return x.log()

    with pytest.raises(limber.InvalidArgumentError, match="x must be {positive}"):
        compiled(function, torch.ones(3))(torch.zeros(3))


def test_cond():
    def function(x):
        return torch.cond(x.sum() > 0, lambda x: (x.cos(), x + 1), lambda x: (x.sin(), x * 2), [x])

    agrees(function, [torch.ones(3, 2)], [-torch.ones(5, 4)])


def test_while_loop():
    def function(x):
        goes_on = lambda steps, y: y.abs().max() < 100  # noqa: E731
        step = lambda steps, y: (steps + 1, y * 2 + x)  # noqa: E731
        return torch.while_loop(goes_on, step, (torch.tensor(0), x.clone()))

    agrees(function, [torch.rand(3) + 1], [torch.full([7], 200.0)], [torch.ones(1)])


Pair = collections.namedtuple("Pair", "low high")


class Nested(nn.Module):
    def forward(self, parts, *, scale, power=2):
        total = parts["a"][0] + parts["a"][1] ** power
        return {"pair": Pair(total.min(), total.max()), "rest": [None, 3, total * scale]}


def test_inputs_and_results_keep_their_structure():
    parts, scale = {"a": [torch.randn(3), torch.randn(3)]}, torch.tensor(2.0)
    fast = limber.compile(export(Nested(), (parts,), {"scale": scale, "power": 2}))
    assert_close(fast(parts, power=2, scale=scale), Nested()(parts, scale=scale))
    assert fast.module["main"].signature.result_names == ["pair.low", "pair.high", "rest.2"]
    with pytest.raises(limber.InvalidArgumentError, match="constant argument 2, but got 3"):
        fast(parts, power=3, scale=scale)
    with pytest.raises(limber.InvalidArgumentError, match="exported for the arguments"):
        fast(parts["a"], power=2, scale=scale)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        self.total[1:] += x[1:]
        x.mul_(2)
        return self.total * 10


def test_changed_buffers_and_inputs_keep_their_values(tmp_path):
    model, reference = Counter(), Counter()
    fast = limber.compile(export(model, (torch.zeros(3),)))
    for _ in range(3):
        ours = torch.randn(3)
        theirs = ours.clone()
        assert_close(fast(ours), reference(theirs))
        assert_close(ours, theirs)
    assert_close(fast.state, {"total": reference.total})
    assert model.total.tolist() == [1, 1, 1]

    fast.save(tmp_path / "model.lmb")
    main = limber.load(tmp_path / "model.lmb")["main"]
    assert main.signature.result_names == ["result", "new.total", "new.x"]
    ones = np.ones(3, "float32")
    assert main(ones, main(ones)[1])[0].numpy().tolist() == [10, 30, 30]


def test_updates_in_place_reach_every_view():
    def function(x):
        alone = (x * 2).relu_().add_(1)
        base = x + 1
        base[0].mul_(3)
        kept = x - 1
        nn.functional.dropout(kept, training=False).abs_()
        return alone, base, kept

    agrees(function, [torch.randn(3, 2)])
    agrees(lambda x: (x * 2).relu_().add_(x), [torch.randn(3, 2)])


def test_results_and_weights_share_no_memory_with_the_callers():
    class Copies(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(3))

        def forward(self, x):
            y = x + 1
            return x.clone(), y, y.clone(), self.weight.clone()

    model, x = Copies(), torch.zeros(3)
    fast = limber.compile(export(model, (x,)))
    model.weight.data.add_(5)
    for _ in range(2):
        assert [result.add_(1)[0].item() for result in fast(x)] == [1, 2, 2, 2]


@pytest.mark.parametrize(
    "layer",
    [
        nn.LSTM(4, 6, 2, bidirectional=True, batch_first=True),
        nn.LSTM(4, 6, proj_size=3, bias=False),
        nn.GRU(4, 6, 2, bidirectional=True),
        nn.RNN(4, 6, nonlinearity="relu"),
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
    ],
    ids=repr,
)
def test_layers(layer):
    x = torch.randn(3, 5, 4)
    assert_close(limber.compile(export(layer.eval(), (x,)))(x), layer(x))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_floats(dtype):
    model = nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32), nn.SiLU()).to(dtype)
    x = torch.randn(3, 32).to(dtype)
    assert_close(limber.compile(export(model, (x,)))(x), model(x), atol=0.03, rtol=0.03)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
@pytest.mark.parametrize("factor", [0.7, 1.1, 2, 2.3])
def test_resizing_by_a_factor(mode, factor):
    sizes = (20, 21), (8, 3), (3, 130)
    resize = lambda x: nn.functional.interpolate(x, scale_factor=factor, mode=mode)  # noqa: E731
    agrees(resize, *([torch.randn(2, 2, *size)] for size in sizes))


def test_promotion():
    def function(whole, half, large):
        both = (whole + 0).logical_and_(whole.flip(0))
        return both, half * large[0], (half * 1).mul_(large), large.view(torch.int32)

    agrees(function, [torch.tensor([1, 2]), torch.tensor([1e-3, 0.5]).half(), torch.full([2], 1e5)])


def test_an_input_that_changes_may_not_overlap_another():
    x = torch.zeros(4)
    fast = compiled(lambda x, y: (x.add_(1), y * 1), torch.zeros(3), torch.zeros(3))
    with pytest.raises(limber.InvalidArgumentError, match="overlaps"):
        fast(x[1:], x[:3])


def test_a_spectrogram_of_any_length():
    window = torch.hann_window(24)
    spectrogram = lambda x: x.stft(32, 8, 24, window, return_complex=True).abs()  # noqa: E731
    agrees(spectrogram, [torch.randn(2, 100)], [torch.randn(1, 333)])


def test_complex_numbers():
    def function(x):
        turns = torch.polar(torch.ones(4), torch.arange(4.0))
        turned = torch.view_as_complex(x.reshape(-1, 4, 2)) * turns
        return torch.view_as_real(turned).flatten(1), torch.fft.rfft(x).abs(), turned

    agrees(function, [torch.randn(3, 8)], [torch.randn(1, 8)])


def test_random_numbers_have_their_distributions():
    weights = torch.tensor([1.0, 0, 3])
    draw = lambda x: (torch.randn_like(x), torch.rand_like(x), weights.multinomial(len(x), True))  # noqa: E731
    fast = compiled(draw, torch.zeros(20_000), dynamic=False)
    normal, uniform, classes = fast(torch.zeros(20_000))
    moments = [normal.mean(), normal.std(), uniform.mean(), (classes == 2).float().mean()]
    assert_close(torch.stack(moments), torch.tensor([0, 1, 0.5, 0.75]), atol=0.05, rtol=0)
    assert not torch.equal(fast(torch.zeros(20_000))[0], normal)


def test_quantize_applies(tmp_path):
    model, x = nn.Linear(1024, 1024), torch.randn(4, 1024)
    fast = limber.compile(export(model, (x,)), quantize="int8")
    fast.save(tmp_path / "small.lmb")
    assert (tmp_path / "small.lmb").stat().st_size < model.weight.nbytes / 3
    assert_close(fast(x), model(x), atol=0.05, rtol=0)


def test_everything_unsupported_is_in_one_error():
    class Odd(nn.Module):
        def forward(self, x):
            y = torch.special.airy_ai(x)
            return torch.linalg.svdvals(y + 1)

    with pytest.raises(limber.CompileError) as error:
        limber.compile(export(Odd(), (torch.ones(2, 2),)))
    for name in "airy_ai", "svdvals":
        (line,) = [line for line in str(error.value).splitlines() if name in line]
        assert f"{__file__}:{line_of(Odd.forward, name)}" in line


def test_a_model_in_training_mode_is_refused():
    with pytest.raises(limber.CompileError, match=r"model\.eval\(\)"):
        limber.compile(export(nn.Dropout(), (torch.ones(3),)))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 64)
        self.dense = nn.Linear(64, 64)

    def forward(self, ids):
        rows = self.table(ids)
        return self.dense(rows).tanh()


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, ids):
        first = self.blocks[0](ids)
        second = self.blocks[1](ids + 1)
        return {"sum": first + second}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    model, ids = Network(), torch.tensor([1, 2, 3])
    torch.export.save(export(model, (ids,), dynamic_shapes=(ROWS,)), folder / "model.pt2")
    np.save(folder / "ids.npy", ids.numpy())
    np.savez(folder / "expected.npz", sum=model(ids)["sum"].detach().numpy())
    command("compile", "model.pt2", "--debug", "-o", "model.lmb", cwd=folder)
    return folder


def command(*arguments, status=0, python=sys.executable, **settings):
    environment = os.environ | {"LIMBER_PYTHON": python}
    done = subprocess.run(
        [LIMBER, *arguments], env=environment, text=True, capture_output=True, **settings
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_an_error_names_the_lines_of_forward(saved):
    with pytest.raises(limber.InvalidArgumentError) as error:
        limber.compile(saved / "model.pt2")(torch.tensor([9]))
    assert f"{__file__}:{line_of(Block.forward, 'self.table')}, in blocks.1.table" in str(
        error.value
    )


def test_a_failed_shape_check_names_its_line():
    class Joining(nn.Module):
        def forward(self, x, y):
            kept = x[x > 0]
            torch._check(kept.shape[0] == y.shape[0])
            return kept + y

    inputs = torch.ones(3), torch.ones(3)
    with pytest.raises(limber.InvalidArgumentError) as error:
        limber.compile(export(Joining(), inputs))(torch.tensor([1.0, 0, 1]), inputs[1])
    assert any(
        f"{__file__}:{line_of(Joining.forward, text)}" in str(error.value)
        for text in ("x > 0", "_check")
    )


def test_the_debugger_stops_at_lines_and_modules(saved):
    inner, outer = line_of(Block.forward, "self.dense"), line_of(Network.forward, "blocks[1]")
    name = os.path.basename(__file__)
    script = f"break {name}:{inner}\nrun\nbacktrace\nprint embedding\ndelete 1\n"
    script += f"break {name}:{outer}\ncontinue\nbreak blocks.1.dense\ncontinue\n"
    shown = command("debug", "model.lmb", "--input", "ids.npy", input=script, cwd=saved)
    stops = [
        line for line in shown.splitlines() if ", main at" in line and line.startswith("Break")
    ]
    assert f":{inner}, in blocks.0.dense" in shown
    assert f"called from {__file__}:{line_of(Network.forward, 'blocks[0]')}" in shown
    assert "return self.dense(rows).tanh()" in shown
    assert "float32 tensor (3, 64)" in shown
    assert f":{outer}" in stops[1] and f":{inner}, in blocks.1.dense" in stops[2]


def test_the_profile_sums_by_module(saved):
    table = command("profile", "model.lmb", "--input", "ids.npy", cwd=saved).partition("\nmodule ")[
        2
    ]
    shares = {row.split()[0]: float(row.split()[-1][:-1]) for row in table.splitlines()[1:]}
    assert shares["blocks"] == pytest.approx(shares["blocks.0"] + shares["blocks.1"], abs=0.2)
    assert shares["blocks.0"] >= shares["blocks.0.dense"]


def test_commands_take_the_file(saved):
    command("compare", "model.pt2", "--input", "ids.npy", "--expected", "expected.npz", cwd=saved)
    assert "R.matmul" in command("opt", "model.pt2", "--passes", "decompose", cwd=saved)


def test_a_file_that_cannot_be_read(saved):
    assert "LIMBER_PYTHON" in command("run", "model.pt2", python="missing", status=1, cwd=saved)
    (saved / "broken.pt2").write_text(json.dumps({}))
    with pytest.raises(limber.CompileError, match="no file of torch.export.save"):
        limber.compile(saved / "broken.pt2")
