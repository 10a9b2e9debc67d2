"""The examples of docs/language.md and docs/builtins.md do what their pages say."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
LIMBER = os.environ.get("LIMBER", str(ROOT / "build" / "limber"))


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def first_block(text, language):
    return re.search(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)[1]


def limber(folder, *arguments):
    return subprocess.run(
        [LIMBER, *arguments], cwd=folder, capture_output=True, text=True, check=False, timeout=120
    )


def follow_opening(page, folder):
    """Saves the page's first script under the name that it gives, and runs its first commands."""
    text = read(page)
    name = re.search(r"Save\s+it\s+as\s+`(.+?)`", text)[1]
    (folder / name).write_text(first_block(text, "python"), encoding="utf-8")
    for line in first_block(text, "sh").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "limber"
        done = limber(folder, *arguments)
        assert done.returncode == 0, done.stderr


def result_in(path):
    with np.load(path) as results:
        return results["result_0"]


def call(folder, model, *inputs):
    np.savez(folder / "inputs.npz", *inputs)
    done = limber(folder, "run", model, "--inputs", "inputs.npz", "--output", "results.npz")
    assert done.returncode == 0, done.stderr
    return result_in(folder / "results.npz")


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def test_centring_takes_any_number_of_rows_but_only_three_columns(tmp_path):
    follow_opening("docs/language.md", tmp_path)
    assert result_in(tmp_path / "centred.npz").shape == (5, 3)
    for rows in (1, 37):
        x = floats(rows, 3)
        expected = x - x.mean(axis=1, keepdims=True)
        np.testing.assert_allclose(call(tmp_path, "centre.lmb", x), expected, atol=1e-6)
    refused = limber(tmp_path, "run", "centre.lmb", "--input", "random:5,4")
    assert refused.returncode == 1
    assert "is 4, but must be 3" in refused.stderr


def test_hand_written_kernel_sums_rows(tmp_path):
    section = read("docs/language.md").split("\n## Kernels\n")[1]
    (tmp_path / "sums.py").write_text(first_block(section, "python"), encoding="utf-8")
    x = floats(7, 4)
    np.testing.assert_allclose(call(tmp_path, "sums.py", x), np.exp(x).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("appended", [1, 20])  # The page reserves 16 rows.
def test_cache_returns_every_row(tmp_path, appended):
    follow_opening("docs/builtins.md", tmp_path)
    assert result_in(tmp_path / "rows.npz").shape == (4, 2)
    first, second = floats(3, 2), floats(appended, 2)
    rows = call(tmp_path, "remember.py", first, second)
    np.testing.assert_array_equal(rows, np.concatenate([first, second]))
