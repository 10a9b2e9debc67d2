"""The engine keeps its promise: a request's tokens depend on nothing but the request."""

import collections
import os
import random

import pytest
from tiny_models import TinyModel

import limber
from limber import _native

SEEDS = int(os.environ.get("LIMBER_ENGINE_SEEDS", 4))
MODELS = {
    "window": {"kind": "phi3", "width": 96, "heads": 6, "sliding_window": 70},
    "quantised": {
        "width": 128,
        "types": ["Q8_0", "Q4_0", "F16", "Q5_0", "Q4_0", "Q4_0", "Q4_0"],
        "layers": 2,
    },
}


def make_engine(
    module, threads=1, cache_tokens=0, step_tokens=128, draft_tokens=0, max_requests=99
):
    return _native.Engine(module, threads, cache_tokens, step_tokens, draft_tokens, max_requests)


def random_requests(choose):
    texts = [[choose.randrange(262) for _ in range(choose.choice([3, 150]))] * 50 for _ in range(3)]
    for _ in range(12):
        prompt = choose.choice(texts)[
            : choose.choice([1, 63, 64, 65, 128, choose.randrange(1, 150)])
        ]
        prompt += [choose.randrange(262) for _ in range(choose.choice([0, 0, 5]))]
        params = limber.SamplingParams(
            temperature=choose.choice([0, 0, 0.3, 1]),
            top_p=choose.choice([1, 0.8]),
            frequency_penalty=choose.choice([0, 0.1]),
            seed=choose.getrandbits(64),
            logprobs=2,
        )
        yield prompt, choose.randint(1, 80), [choose.randrange(262)], params.sampling()


def take_step(engine, outputs):
    news = engine.step()
    for new in news:
        outputs[new.request].append((new.token, new.logprob, new.likeliest, new.ending))
    return news


def is_busy(engine):
    return engine.statistics()["running"] + engine.statistics()["waiting"] > 0


def run_alone(module, request):
    engine, outputs = make_engine(module, step_tokens=512), collections.defaultdict(list)
    number = engine.add(*request)
    while is_busy(engine):
        take_step(engine, outputs)
    return outputs[number]


@pytest.mark.parametrize("name", MODELS)
def test_tokens_and_logprobs_are_the_same_however_requests_are_run(name, tmp_path):
    module = limber.compile(TinyModel(**MODELS[name]).save_gguf(tmp_path / "model.gguf"))
    totals = collections.Counter()
    for seed in range(SEEDS):
        choose = random.Random(seed)
        requests = [*random_requests(choose)]
        alone = [run_alone(module, request) for request in requests]
        for cache_tokens in (256, 400, 0):
            engine = make_engine(
                module,
                choose.randint(1, 4),
                cache_tokens,
                choose.choice([1, 5, 17, 128]),
                choose.choice([0, 3, 7]),
            )
            waiting = choose.sample(range(len(requests)), len(requests))
            outputs, started, cancelled = collections.defaultdict(list), {}, set()
            arrival = choose.choice([0.02, 0.9])
            while waiting or is_busy(engine):
                if waiting and choose.random() < arrival:
                    index = waiting.pop()
                    started[engine.add(*requests[index])] = index
                if started and choose.random() < 0.005:
                    cancelled.add(victim := choose.choice([*started]))
                    engine.cancel(victim)
                take_step(engine, outputs)
            for number, index in started.items():
                length = len(outputs[number]) if number in cancelled else None
                assert outputs[number] == alone[index][:length], f"seed {seed}"
            assert engine.statistics()["pages_in_use"] == 0
            totals.update(engine.statistics())
    assert min(totals["preemptions"], totals["cached_tokens"], totals["accepted_tokens"]) > 0
    assert totals["drafted_tokens"] > totals["accepted_tokens"]


def test_only_new_tokens_are_computed(llm):
    params = limber.SamplingParams(max_tokens=20, ignore_eos=True, seed=1)
    first = llm.generate({"prompt_token_ids": [*range(100, 200)]}, params)[0]
    before = llm.statistics()["computed_tokens"]
    params.max_tokens = 1
    second = llm.generate(
        {"prompt_token_ids": first.prompt_token_ids + first.outputs[0].token_ids + [7, 8]}, params
    )[0]
    assert second.num_cached_tokens == 119
    assert llm.statistics()["computed_tokens"] - before == 3


def test_limits(tiny_gguf):
    module = _native.ModuleCache(None).compile_file(tiny_gguf, limber._compiler.make_options())
    engine, greedy = (
        make_engine(module, cache_tokens=64, max_requests=1),
        limber.SamplingParams(temperature=0).sampling(),
    )
    for prompt, words in (
        ([], "empty"),
        ([1] * 64, "64 tokens, but the context holds 64"),
        ([262], "token 262"),
    ):
        with pytest.raises(limber.InvalidArgumentError, match=words):
            engine.add(prompt, 1, [], greedy)
    engine.add([1] * 63, 10, [], greedy)
    with pytest.raises(limber.ResourceExhaustedError, match="queue is full"):
        engine.add([1], 1, [], greedy)
    assert [new.ending for new in engine.step()] == ["length"]
