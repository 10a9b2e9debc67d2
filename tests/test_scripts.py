"""Checks each script under scripts/ against the directives in its comments; see README.md."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from resident import limber

TESTS = Path(__file__).parent
# PoCL takes about a second to compile each kernel, so `./dev test` tries few scripts on it.
ALL_ON_DEVICE = "LIMBER_ALL_ON_DEVICE" in os.environ

DIRECTIVES = {
    "let": r"let (.+)",
    "run": r"run (\w+)\((.*)\) (->|fails|prints)(.*)",
    "after": r"after (\S+) (has|lacks) (.+)",
    "bytecode": r"bytecode (has|lacks) (.+)",
    "error": r"error (.+)",
    "tolerance": r"tolerance (\S+)",
    "options": r"options (.+)",
}


@dataclass
class Directive:
    line: int
    kind: str
    parts: tuple


class Script:
    def __init__(self, path):
        self.path = path
        self.directives = []
        for line, text in enumerate(path.read_text("utf-8").splitlines(), 1):
            if "#:" in text:
                self.directives.append(self.parse(line, text.split("#:", 1)[1].strip()))
        self.options = [word for d in self.all("options") for word in shlex.split(d.parts[0])]

    def parse(self, line, text):
        for kind, pattern in DIRECTIVES.items():
            if match := re.fullmatch(pattern, text):
                return Directive(line, kind, match.groups())
        raise ValueError(f"{self.path}:{line}: not a directive: {text}")

    def all(self, *kinds):
        return [directive for directive in self.directives if directive.kind in kinds]


SCRIPTS = [Script(path) for path in sorted((TESTS / "scripts").rglob("*.py"))]


def for_scripts(wanted):
    chosen = [script for script in SCRIPTS if wanted(script)]
    names = [f"{script.path.parent.name}/{script.path.stem}" for script in chosen]
    return pytest.mark.parametrize("script", chosen, ids=names)


def new_namespace():
    generator = np.random.default_rng(0)

    def random(*shape, dtype="float32"):
        if np.dtype(dtype).kind == "f":
            return generator.uniform(-1, 1, shape).astype(dtype)
        return generator.integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype)

    def shape(*sizes):
        return "shape:" + ",".join(map(str, sizes))

    return {"np": np, "array": np.array, "random": random, "shape": shape}


def evaluate(expressions, namespace):
    return eval(f"[{expressions}]", namespace)


def assert_words(text, words, present=True):
    for word in map(str, words):
        # A number must stand alone, so that 3 is not found in "float32".
        pattern = rf"(?<![\w-]){word}(?!\w)" if re.fullmatch(r"-?\d+", word) else re.escape(word)
        assert bool(re.search(pattern, text)) == present, f"{word!r} in:\n{text}"


def input_options(arguments, folder):
    for position, argument in enumerate(arguments):
        if isinstance(argument, (np.ndarray, np.generic)):
            path = folder / f"input{position}.npy"
            np.save(path, argument)
            yield f"--input={path}"
        else:
            yield f"--input={str(argument).lower()}"


def assert_results(path, expected, tolerance):
    with np.load(path) as archive:
        results = [archive[name] for name in archive.files]
    assert len(results) == len(expected)
    for result, wanted in zip(results, map(np.asarray, expected), strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(result, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(result, wanted)


def check_run(model, directive, namespace, tolerance, folder):
    function, arguments, outcome, expectation = directive.parts
    inputs = input_options(evaluate(arguments, namespace), folder)
    command = ["run", *model, "--function", function, *inputs]
    expected = evaluate(expectation, namespace)
    output = folder / f"line{directive.line}.npz"
    if outcome == "fails":
        # The file's name and the places in it could supply a word by chance.
        assert_words(re.sub(r"\S+\.(py|lmb|npy)[:\d]*", "", limber(*command, status=1)), expected)
    elif outcome == "prints":
        assert_words(limber(*command, "--output", output), expected)
    else:
        limber(*command, "--output", output)
        assert_results(output, expected, tolerance)


@pytest.mark.parametrize("target", ["native", "x86-64-v3", "aarch64+dotprod+i8mm", "reference"])
@for_scripts(lambda script: script.all("run"))
def test_runs(script, target, tmp_path):
    check_runs(script, target, tmp_path)


@for_scripts(
    lambda script: script.all("run") and (ALL_ON_DEVICE or script.path.parent.name == "devices")
)
def test_runs_on_opencl(script, tmp_path):
    check_runs(script, "opencl", tmp_path)


def check_runs(script, target, tmp_path):
    if target == "reference":
        model = [script.path, "--reference", *script.options]
    else:
        model = [tmp_path / "module.lmb"]
        limber("compile", script.path, "-o", *model, "--target", target, *script.options)
    namespace = new_namespace()
    tolerance = 1e-5
    for directive in script.all("let", "tolerance", "run"):
        print(f"{script.path}:{directive.line}")  # Shown on failure, with the culprit last.
        if directive.kind == "let":
            exec(directive.parts[0], namespace)
        elif directive.kind == "tolerance":
            tolerance = float(directive.parts[0])
        else:
            check_run(model, directive, namespace, tolerance, tmp_path)


@for_scripts(lambda script: script.all("after", "bytecode"))
def test_listings(script):
    for directive in script.all("after", "bytecode"):
        *passes, verb, words = directive.parts
        if directive.kind == "bytecode":
            command = ["inspect", script.path, "--bytecode"]
        else:
            command = ["opt", script.path, "--passes", "" if passes == ["parsing"] else passes[0]]
        assert_words(limber(*command, *script.options), evaluate(words, {}), verb == "has")


@for_scripts(lambda script: script.all("error"))
def test_is_refused(script, tmp_path):
    (directive,) = script.all("error")
    module = tmp_path / "module.lmb"
    report = limber("compile", script.path, "-o", module, *script.options, status=1)
    # The lines after the first quote the source, and so the directive itself.
    place, _, message = report.splitlines()[0].partition(": ")
    assert re.fullmatch(rf"{re.escape(str(script.path))}:{directive.line}:\d+", place), report
    assert_words(message, evaluate(directive.parts[0], {}))
    assert not module.exists()


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """The passes in order, as the compiler names them in its dumps, without `schedule`."""
    folder = tmp_path_factory.mktemp("pipeline")
    source = folder / "identity.py"
    source.write_text("@R.function\ndef main(x: R.Tensor):\n    return x\n")
    limber("compile", source, "-o", folder / "identity.lmb", "--dump-ir", folder / "dumps")
    names = [path.stem.split("-", 1)[1] for path in sorted((folder / "dumps").iterdir())]
    assert names[0] == "read" and len(names) > 1
    return [name for name in names[1:] if name not in ("schedule-bodies", "schedule")]


@for_scripts(lambda script: not script.all("error"))
def test_parses_back(script, pipeline, tmp_path):
    printed = tmp_path / "printed.py"
    previous = None
    for count in range(len(pipeline) + 1):
        passes = ",".join(pipeline[:count])
        text = limber("opt", script.path, "--passes", passes, *script.options)
        if text != previous:
            printed.write_text(text, "utf-8")
            assert limber("opt", printed, "--passes", "") == text, f"after {passes}"
        previous = text


def test_every_script_expects_something():
    assert SCRIPTS
    silent = [s.path for s in SCRIPTS if not s.all("run", "after", "bytecode", "error")]
    assert not silent
