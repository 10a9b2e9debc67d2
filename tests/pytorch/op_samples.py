"""Exports the samples of PyTorch's op_db, runs them in Limber, and compares with eager PyTorch.

Run alone, it takes every sample of float32, int64 and bool, which takes about ten minutes.
"""

import argparse
import collections
import enum
import multiprocessing
import os
import random
import sys
import traceback
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

import limber

DTYPES = [torch.float32, torch.int64, torch.bool]
CASES = {
    (op.full_name, dtype): op
    for op in op_db
    for dtype in DTYPES
    if dtype in op.supported_dtypes("cpu")
}
RANKINGS = {torch.argsort, torch.kthvalue, torch.median, torch.nanmedian, torch.sort, torch.topk}
LEAST_SHARE = 0.9


class Outcome(enum.Enum):
    RIGHT = "right"
    WRONG = "wrong"
    REFUSED = "refused"
    UNCHECKED = "random or uninitialised"
    NOT_EXPORTED = "not exported"


class Call(torch.nn.Module):
    """The sample's tensors are the inputs, and its other arguments are constants."""

    def __init__(self, function, sample):
        super().__init__()
        self.function = function
        self.leaves, self.structure = pytree.tree_flatten(
            ((sample.input, *sample.args), sample.kwargs)
        )

    def inputs(self):
        return tuple(x.clone() for x in self.leaves if isinstance(x, torch.Tensor))

    def forward(self, *tensors):
        given = iter(tensors)
        leaves = [next(given) if isinstance(x, torch.Tensor) else x for x in self.leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self.structure)
        return self.function(*args, **kwargs)


def has_open_values(program):
    """Whether PyTorch itself promises no particular values."""
    for node in program.graph.nodes:
        is_seeded = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", [])
        if is_seeded or "empty" in str(node.target) or "resize" in str(node.target):
            return True
    return False


def breaks_ties_otherwise(x, actual, expected):
    """Whether the values agree, and the positions differ only among equal elements."""
    *values, ours = pytree.tree_leaves(actual)
    *wanted, theirs = pytree.tree_leaves(expected)
    if not all(map(torch.equal, values, wanted)) or not (values or ours.shape == x.shape != ()):
        return False
    for axis in range(x.ndim):
        first, second = (y if y.ndim == x.ndim else y.unsqueeze(axis) for y in (ours, theirs))
        fits = all(first.shape[i] == x.shape[i] for i in range(x.ndim) if i != axis)
        if fits and all(((y >= 0) & (y < x.shape[axis])).all() for y in (first, second)):
            is_distinct = first.sort(axis).values.diff(dim=axis).all()
            if is_distinct and torch.equal(x.gather(axis, first), x.gather(axis, second)):
                return True
    return False


def check(function, sample):
    """The outcome, and the reason for it."""
    call = Call(function, sample)
    try:
        expected = call(*call.inputs())
        program = torch.export.export(call, call.inputs())
    except Exception as error:
        return Outcome.NOT_EXPORTED, str(error)
    try:
        actual = limber.compile(program)(*call.inputs())
    except limber.Error as error:
        return Outcome.REFUSED, str(error)
    except Exception:
        return Outcome.WRONG, traceback.format_exc(-1)
    has_open_ties = function in RANKINGS and not sample.kwargs.get("stable")
    if has_open_ties and breaks_ties_otherwise(sample.input, actual, expected):
        return Outcome.RIGHT, ""
    try:
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
    except (AssertionError, TypeError) as error:
        is_about_values = "not close" in str(error) or "not equal" in str(error)
        if is_about_values and has_open_values(program):
            return Outcome.UNCHECKED, ""
        return Outcome.WRONG, str(error)
    return Outcome.RIGHT, ""


def run_case(name, dtype, most=None):
    """The number, the outcome and the reason for each sample, or for a seeded choice of them."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    op = CASES[name, dtype]
    samples = list(enumerate(op.sample_inputs("cpu", dtype)))
    chosen = random.Random(f"{name} {dtype}").sample(
        samples, min(most or len(samples), len(samples))
    )
    return [(number, *check(op.op, sample)) for number, sample in chosen]


def run_named(case):
    return case, run_case(*case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators, by default all")
    parser.add_argument("--most", type=int, help="samples of each operator and dtype")
    arguments = parser.parse_args()
    cases = [(*key, arguments.most) for key in CASES if key[0] in (arguments.names or key)]
    counts = collections.Counter()
    with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
        for (name, dtype, _), outcomes in pool.imap_unordered(run_named, cases):
            counts.update(outcome for _, outcome, _ in outcomes)
            for kind in Outcome.WRONG, Outcome.REFUSED:
                if found := [(number, why) for number, o, why in outcomes if o == kind]:
                    number, why = found[0]
                    print(
                        f"{kind.value} {name} {dtype}: {len(found)} of {len(outcomes)}, "
                        f"as in sample {number}: {' '.join(why.split())[:300]}",
                        flush=True,
                    )
    print(", ".join(f"{counts[outcome]} {outcome.value}" for outcome in Outcome))
    share = counts[Outcome.RIGHT] / (counts.total() - counts[Outcome.NOT_EXPORTED])
    print(f"{share:.1%} of those that export are right")
    sys.exit(counts[Outcome.WRONG] > 0 or share < LEAST_SHARE)


if __name__ == "__main__":
    main()
