"""Tokens are drawn with the probabilities that the options define."""

import dataclasses

import numpy as np
import pytest
from tiny_models import TinyModel

import limber
from limber import SamplingParams

PROMPT = {"prompt_token_ids": [10, 20, 30]}
DRAWS = 2000


def softmax(logits):
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


def expected_probabilities(logits, params):
    for token, bias in (params.logit_bias or {}).items():
        logits[token] += bias
    if params.allowed_token_ids:
        logits[~np.isin(range(len(logits)), params.allowed_token_ids)] = -np.inf
    order = np.argsort(-logits)[: params.top_k or None]
    kept = softmax(logits[order] / params.temperature)
    kept *= (kept.cumsum() - kept < params.top_p) & (kept >= params.min_p * kept[0])
    return np.bincount(order, kept / kept.sum(), len(logits))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top_k": 3},
        {"top_p": 0.6},
        {"min_p": 0.2},
        {"top_k": 5, "top_p": 0.9},
        {"logit_bias": {7: 3}},
        {"allowed_token_ids": [0, 33, 261]},
    ],
    ids=str,
)
def test_frequencies(llm, options):
    params = SamplingParams(n=DRAWS, max_tokens=1, seed=0, temperature=0.5, **options)
    drawn = [output.token_ids[0] for output in llm.generate(PROMPT, params)[0].outputs]
    expected = DRAWS * expected_probabilities(
        TinyModel().logits(PROMPT["prompt_token_ids"])[-1], params
    )
    assert (
        np.abs(np.bincount(drawn, minlength=len(expected)) - expected)
        <= 4.5 * np.sqrt(expected) + 2 * (expected > 0)
    ).all()


@pytest.mark.parametrize(
    "options",
    [{"repetition_penalty": 3}, {"presence_penalty": 2}, {"frequency_penalty": 0.4}],
    ids=str,
)
def test_penalties_and_logprobs(llm, options):
    params = SamplingParams(temperature=0, max_tokens=20, ignore_eos=True, logprobs=3, **options)
    output = llm.generate(PROMPT, params)[0].outputs[0]
    text = PROMPT["prompt_token_ids"] + output.token_ids
    for i, logits in enumerate(TinyModel().logits(text)[2:-1]):
        logprobs = np.log(softmax(logits))
        ranked = sorted(
            (entry.rank, token) for token, entry in output.logprobs[i].items() if entry.rank
        )
        np.testing.assert_allclose(
            [logprobs[token] for _, token in ranked], np.sort(logprobs)[:-4:-1], atol=1e-2
        )
        assert all(
            abs(entry.logprob - logprobs[token]) < 1e-2
            for token, entry in output.logprobs[i].items()
        )
        counts = np.bincount(output.token_ids[:i], minlength=len(logits))
        repeated = np.isin(range(len(logits)), text[: 3 + i])
        logits *= np.where(repeated, float(params.repetition_penalty) ** -np.sign(logits), 1)
        logits -= params.presence_penalty * (counts > 0) + params.frequency_penalty * counts
        assert logits[output.token_ids[i]] > logits.max() - 1e-2
    plain = llm.generate(PROMPT, SamplingParams(temperature=0, max_tokens=20, ignore_eos=True))
    assert plain[0].outputs[0].token_ids != output.token_ids


def test_a_seed_repeats_and_no_seed_does_not(llm):
    seeded = SamplingParams(seed=-5, ignore_eos=True)
    unseeded = dataclasses.replace(seeded, seed=None)
    texts = [
        result.outputs[0].token_ids
        for result in llm.generate([PROMPT] * 4, [seeded, seeded, unseeded, unseeded])
    ]
    assert texts[0] == texts[1] and texts[2] != texts[3]


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": -1},
        {"temperature": np.nan},
        {"top_p": 1.5},
        {"logprobs": 21},
        {"max_tokens": 0},
        {"n": 0},
        {"logit_bias": {262: 1}},
        {"allowed_token_ids": [-1]},
    ],
    ids=str,
)
def test_bad_options_are_named(llm, options):
    with pytest.raises(limber.InvalidArgumentError, match=next(iter(options))):
        llm.generate(PROMPT, SamplingParams(**options))
