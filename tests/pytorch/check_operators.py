"""A seeded part of PyTorch's op_db. `./dev test --torch` runs all of it."""

import collections
import random

import pytest
from op_samples import CASES, Outcome, run_case

PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
def test_most_samples_are_right_and_none_is_wrong(part):
    cases = random.Random(0).sample(list(CASES), 600)[part::PARTS]
    results = [(case, *result) for case in cases for result in run_case(*case, most=1)]
    assert [result for result in results if result[2] == Outcome.WRONG] == []
    counts = collections.Counter(result[2] for result in results)
    # Each operator counts once here, so the rare ones weigh more than in the whole.
    assert counts[Outcome.RIGHT] > 0.75 * (len(results) - counts[Outcome.NOT_EXPORTED])
