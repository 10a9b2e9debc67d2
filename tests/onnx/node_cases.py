"""Runs the node tests of the `onnx` package.

node_cases.py [PATTERN]      those with PATTERN in their name or operators
node_cases.py --table        all, printed as the manual's table
node_cases.py --save FOLDER  writes the models out, for the fuzzer to start from
"""

import collections
import functools
import os
import pickle
import re
import sys
import tempfile
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx_support import ROOT, execute

LEFT_OUT = {
    "ImageDecoder",
    "RegexFullMatch",
    "StringConcat",
    "StringNormalizer",
    "StringSplit",
    "TfIdfVectorizer",
}
# What the command line takes and gives for the dtypes that NumPy lacks, by their names' start.
WIDER = {
    "float4": "float32",
    "float8": "float32",
    "int2": "int8",
    "int4": "int8",
    "uint2": "uint8",
    "uint4": "uint8",
    "object": "str",
}
# Their results can only be checked for shape and dtype.
RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
# Absolute tolerances, where the expected values are rounded by more than the test allows.
TOLERANCES = {
    # A float32 transform left 1.9e-7 where the answer is 0.
    "test_dft_inverse": 1e-6,
    "test_dft_inverse_opset19": 1e-6,
    # Its softmax was done in float16, and Limber's is in float32. Two values differ by 5e-4.
    "test_attention_4d_causal_fp16_expanded": 1e-3,
}


class Case(NamedTuple):
    name: str
    operators: frozenset
    model: bytes
    inputs: dict
    outputs: dict
    rtol: float
    atol: float


class Outcome(NamedTuple):
    kind: str  # "passed", "rounded", "refused", "wrong" or "crashed".
    detail: str = ""


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def as_arrays(names, values):
    """By the command line's names: a sequence's items are numbered, and None is left out."""
    arrays = {}
    for name, value in zip(names, values, strict=False):
        if isinstance(value, list):
            arrays |= as_arrays((f"{name}.{i}" for i in range(len(value))), value)
        elif value is not None:
            array = (
                onnx.numpy_helper.to_array(value)
                if isinstance(value, onnx.TensorProto)
                else np.asarray(value)
            )
            arrays[name] = array.astype(WIDER.get(array.dtype.name.split("_")[0], array.dtype))
    return arrays


def is_in_scope(test):
    """Everything but training, image decoding and the operators on text."""
    nodes = list(nodes_of(test.model.graph))
    return "training" not in test.name and not any(
        "training" in node.domain or node.op_type in LEFT_OUT for node in nodes
    )


def generate():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.loader import load_model_tests

        tests = load_model_tests(kind="node")
    for test in filter(is_in_scope, tests):
        graph, (inputs, outputs) = test.model.graph, test.data_sets[0]
        weights = {weight.name for weight in graph.initializer}
        names = [value.name for value in graph.input if value.name not in weights]
        operators = frozenset(node.op_type for node in nodes_of(graph))
        yield (
            test.name,
            operators,
            test.model.SerializeToString(),
            as_arrays(names, inputs),
            as_arrays([value.name for value in graph.output], outputs),
            test.rtol,
            test.atol,
        )


@functools.cache
def cases():
    """The package computes its tests when they are loaded, which is slow, so they are kept."""
    source = zlib.crc32(Path(__file__).read_bytes())
    kept = ROOT / ".cache" / f"onnx-{onnx.__version__}-{source}.pickle"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(pickle.dumps(list(generate())))
    return [Case(*fields) for fields in pickle.loads(kept.read_bytes())]


def compare(case, actual, expected):
    # The command line saves bfloat16 as float32.
    dtype = np.dtype("float32") if expected.dtype.name == "bfloat16" else expected.dtype
    if dtype.kind == "U":
        actual = actual.astype(np.promote_types(actual.dtype, dtype))
    assert (actual.dtype, actual.shape) == (dtype, expected.shape), (
        f"{actual.dtype}{actual.shape} is not {dtype}{expected.shape}"
    )
    if case.operators & RANDOM:
        return
    if dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    # As the package's own runner does.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    atol = TOLERANCES.get(case.name, case.atol)
    np.testing.assert_allclose(actual, expected.astype(dtype), rtol=rtol, atol=atol)


def mismatch(case, actual, expected):
    try:
        for pair in zip(actual, expected, strict=True):
            compare(case, *pair)
    except (AssertionError, ValueError) as error:
        return str(error).strip()


def run_case(case):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.onnx").write_bytes(case.model)
        np.savez(folder / "in.npz", **case.inputs)
        options = ["--inputs=in.npz", "--output=out.npz", "--threads=1"]
        done = execute("run", "model.onnx", *options, cwd=folder)
        if done.returncode != 0:
            is_clean = done.returncode == 1 and "internal error" not in done.stderr
            return Outcome("refused" if is_clean else "crashed", done.stderr.strip())
        with np.load(folder / "out.npz") as results:
            actual = list(results.values())
    fault = mismatch(case, actual, case.outputs.values())
    # An expanded test keeps the results of the operator that it spells out, and the spelling may
    # round differently. Then the package's own evaluator says what the graph gives.
    if fault and "_expanded" in case.name:
        evaluated = ReferenceEvaluator(onnx.load_from_string(case.model)).run(None, case.inputs)
        if not mismatch(case, actual, evaluated):
            return Outcome("rounded")
    return Outcome("wrong", fault) if fault else Outcome("passed")


def run_cases(chosen):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(zip(chosen, pool.map(run_case, chosen), strict=True))


def table(results):
    """Each operator with the tests that use it alone: how many pass, of how many."""
    counts = collections.defaultdict(list)
    for case, outcome in results:
        if len(case.operators) == 1 and "_expanded" not in case.name:
            counts[min(case.operators)].append(outcome.kind == "passed")
    passed = sum(outcome.kind == "passed" for _, outcome in results)
    whole = ", ".join(name for name in sorted(counts) if all(counts[name]))
    part = ", ".join(
        f"{name} ({sum(v)} of {len(v)})"
        for name, v in sorted(counts.items())
        if any(v) and not all(v)
    )
    none = ", ".join(name for name in sorted(counts) if not any(counts[name]))
    rows = [
        f"| {label} | {names} |\n"
        for label, names in [("All", whole), ("Some", part), ("None", none)]
        if names
    ]
    share = f"{passed:,} pass ({passed / len(results):.1%})"
    return (
        f"Of onnx {onnx.__version__}'s {len(results):,} such tests, {share}.\n\n"
        "| Tests that pass | Operators |\n|---|---|\n" + "".join(rows)
    )


def main(argument="", folder=None):
    if argument == "--save":
        Path(folder).mkdir(parents=True, exist_ok=True)
        for case in cases():
            Path(folder, case.name).write_bytes(case.model)
    elif argument == "--table":
        print(table(run_cases(cases())), end="")
    else:
        results = run_cases(
            [c for c in cases() if any(re.search(argument, t) for t in (c.name, *c.operators))]
        )
        for case, outcome in results:
            if outcome.kind != "passed":
                print(f"{outcome.kind} {case.name}: {' '.join(outcome.detail.split())[:300]}")
        print(dict(collections.Counter(outcome.kind for _, outcome in results)))


if __name__ == "__main__":
    main(*sys.argv[1:])
