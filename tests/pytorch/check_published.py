"""Published models, exported once with dynamic sizes, against eager PyTorch."""

import pytest
import torch
from pytorch_models import CASES
from torch.utils import _pytree as pytree

import limber


def assert_agrees(actual, expected):
    assert pytree.tree_structure(actual) == pytree.tree_structure(expected)
    for ours, theirs in zip(*map(pytree.tree_leaves, (actual, expected)), strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3 * theirs.abs().max().item())


@pytest.mark.parametrize("name", CASES)
@torch.no_grad()
def test_agrees_at_every_size(name):
    torch.manual_seed(0)
    case = CASES[name]
    model = case.load()
    compiled = limber.compile(case.export(model))
    for sizes in [case.example, *case.others]:
        inputs = case.inputs(*sizes)
        assert_agrees(compiled(**inputs), model(**inputs))
