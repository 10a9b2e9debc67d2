"""Each product for AArch64 gets its instruction, and keeps its sums in registers."""

import re

import arm
import pytest
from resident import LIMBER, limber


@pytest.mark.parametrize("case", arm.CASES, ids=lambda case: f"{case.name}-{case.cpu}")
def test_the_inner_loop(case, tmp_path):
    loop = arm.main_loop(case, tmp_path, LIMBER)
    assert len(arm.multiplications(case, loop)) >= 32
    assert arm.spills(loop) == []


@pytest.mark.parametrize(("target", "has_masks"), [("x86-64-v3", True), ("aarch64", False)])
def test_tails_have_masks_only_where_the_cpu_does(target, has_masks, tmp_path):
    script = tmp_path / "m.py"
    script.write_text(
        '@R.function\ndef main(x: R.Tensor(("m", "n"), "float32")):\n    return R.nn.softmax(x)'
    )
    printed = limber(
        "opt", script, "--target", target, "--passes", "decompose,fuse,legalize,schedule"
    )
    assert bool(re.search(r"(if |if_then_else\()T\.Ramp", printed)) == has_masks
