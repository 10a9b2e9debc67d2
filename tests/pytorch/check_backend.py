"""torch.compile(model, backend="limber")."""

import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.testing import assert_close

import limber


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    """Lists the modules that have been compiled."""
    torch.manual_seed(0)
    torch.compiler.reset()
    monkeypatch.setenv("LIMBER_CACHE", str(tmp_path / "cache"))
    with torch.no_grad():
        yield lambda: list(tmp_path.glob("cache/*.lmb"))


def network():
    return nn.Sequential(nn.Linear(8, 32), nn.LayerNorm(32), nn.Dropout(), nn.Linear(32, 4)).eval()


@pytest.mark.parametrize("dynamic", [None, True])
def test_it_compiles_once_for_all_sizes(modules, dynamic):
    model = network()
    fast = torch.compile(model, backend="limber", dynamic=dynamic, fullgraph=True)
    for shape in (3, 5), (4, 9), (17, 2):
        x = torch.randn(*shape, 8)
        assert_close(fast(x), model(x))
    assert len(modules()) == 1


def test_it_uses_the_module_cache(modules):
    model, x = network(), torch.randn(3, 8)
    for _ in range(2):
        torch.compiler.reset()
        assert_close(torch.compile(model, backend="limber")(x), model(x))
    assert len(modules()) == 1


def set_one_element(model):
    model[0].weight.data[3, 5] = 7


CHANGES = {
    "in place": lambda model: model[0].weight.mul_(2),
    "through data": set_one_element,
    "through NumPy": lambda model: model[3].bias.numpy().fill(3),
    "new data": lambda model: setattr(model[3].bias, "data", torch.ones(4)),
    "new parameter": lambda model: setattr(model[3], "bias", nn.Parameter(torch.ones(4))),
    "loaded": lambda model: model.load_state_dict(network().state_dict()),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("is_mapped", [False, True])
def test_it_notices_changed_weights(change, is_mapped, tmp_path):
    model, x = network(), torch.randn(3, 8)
    if is_mapped:
        safetensors.torch.save_file(model.state_dict(), tmp_path / "weights")
        model.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    fast = torch.compile(model, backend="limber")
    before = fast(x)
    CHANGES[change](model)
    assert not torch.allclose(before, fast(x))
    assert_close(fast(x), model(x))


def test_weights_that_numpy_owns_stay_shared():
    array, model = np.ones((2, 2), "float32"), nn.Linear(2, 2, bias=False)
    model.weight = nn.Parameter(torch.from_numpy(array))
    fast = torch.compile(model, backend="limber")
    for value in 1, 3:
        array.fill(value)
        assert fast(torch.ones(2)).tolist() == [2 * value] * 2


def test_instances_of_one_class_keep_their_own_weights(modules):
    models, x = [network(), network()], torch.randn(3, 8)
    compiled = [torch.compile(model, backend="limber") for model in models]
    for which in 0, 1, 0, 1:
        assert_close(compiled[which](x), models[which](x))
    assert len(modules()) == 2


def test_state_and_graph_breaks(modules):
    class Running(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            self.total += x
            torch._dynamo.graph_break()
            return self.total * x * 0.5

    model, reference = Running(), Running()
    fast = torch.compile(model, backend="limber")
    for x in torch.randn(6, 3):
        assert_close(fast(x), reference(x))
    assert_close(model.total, reference.total)
    assert len(modules()) <= 3


def test_views_stay_views_across_a_graph_break():
    def function(cache, x):
        row, turned = cache[1], (x * 2).t()
        del cache
        torch._dynamo.graph_break()
        row.copy_(x[0])
        return turned.t().view(-1), turned[0]

    x, cache = torch.randn(3, 4), torch.zeros(2, 4)
    whole, part = torch.compile(function, backend="limber")(cache, x)
    assert_close(cache[1], x[0])
    part.zero_()
    assert_close(whole, (x * torch.tensor([0, 2, 2, 2])).view(-1))


@pytest.mark.parametrize("norm_first", [False, True])
def test_fused_layers(norm_first):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=norm_first).eval()
    x, padding = torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]])

    def function(x):
        return layer(x, src_key_padding_mask=padding), layer.self_attn(x, x, x, padding)

    assert_close(torch.compile(function, backend="limber", fullgraph=True)(x), function(x))


def test_channels_last():
    layer = nn.Conv2d(4, 8, 3, 2).to(memory_format=torch.channels_last)
    x = torch.randn(2, 4, 9, 11).to(memory_format=torch.channels_last)
    assert_close(torch.compile(layer, backend="limber")(x), layer(x), check_stride=True)


def test_python_numbers_may_change(modules):
    fast = torch.compile(lambda x, scale, count: (x * scale)[:count], backend="limber")
    for scale, count in (0.5, 2), (1.5, 3), (2.5, 4), (3.5, 2):
        assert fast(torch.ones(5), scale, count).tolist() == [scale] * count
    assert len(modules()) == 2


def test_it_never_falls_back():
    with torch._dynamo.config.patch(suppress_errors=True):
        fast = torch.compile(lambda x: torch.special.airy_ai(x), backend="limber")
        with pytest.raises(limber.CompileError, match=rf"airy_ai.*{__file__}"):
            fast(torch.ones(3))


def test_it_is_for_inference():
    model, x = network(), torch.randn(3, 8)
    with torch.enable_grad():
        result = torch.compile(model, backend="limber")(x)
        assert_close(result, model(x))
        with pytest.raises(limber.Error, match="for inference"):
            result.sum().backward()


def test_inference_mode_and_options():
    with torch.inference_mode():
        model, x = nn.Sequential(nn.Linear(256, 256)), torch.randn(3, 256)
        result = torch.compile(model, backend="limber", options={"quantize": "int8"})(x)
        assert 1e-5 < (result - model(x)).abs().max() < 0.05


def test_the_manual(tmp_path, monkeypatch, capsys):
    text = (Path(__file__).parents[2] / "docs/pytorch.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"\)  # (.*)", code)
    assert limber.load("model.lmb")["main"](np.ones((3, 8), "float32")).shape == (3, 4)


def test_errors_name_the_module():
    fast = torch.compile(nn.Sequential(nn.Sequential(nn.Embedding(3, 2))), backend="limber")
    with pytest.raises(limber.InvalidArgumentError, match=r", in 0\.0\b"):
        fast(torch.tensor([1, 5]))
