"""The Python examples that open README.md and docs/python.md do what their comments say."""

import re
from pathlib import Path

import numpy as np
import pytest

import limber

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run_first_example(tmp_path, monkeypatch, capsys):
    """Returns the example's variables. A comment after a `print` is what it must print."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIMBER_CACHE", str(tmp_path / "cache"))

    def run(page):
        text = (ROOT / page).read_text(encoding="utf-8")
        code = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
        variables = {}
        exec(code, variables)
        promised = re.findall(r"^print\(.*\)  # (.*)", code, re.MULTILINE)
        assert promised and capsys.readouterr().out.splitlines() == promised
        return variables

    return run


def test_the_python_example(run_first_example):
    example = run_first_example("docs/python.md")
    main = limber.load("classifier.lmb")["main"]
    result = main(np.ones((5, 8), "float32"), example["weights"], example["bias"])
    np.testing.assert_allclose(result.numpy(), np.full((5, 4), 0.25))


def test_the_readme_example(run_first_example, minilm):
    hidden = run_first_example("README.md")["hidden"]
    assert hidden.dtype == np.float32 and np.isfinite(hidden).all() and hidden.std() > 0.1
