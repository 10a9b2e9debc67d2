"""What a request asks for, and what it gives. The names are vLLM's."""

import dataclasses
import operator
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from limber import _native
from limber._errors import InvalidArgumentError


@dataclass
class SamplingParams:
    """How to choose tokens, and when to stop. docs/generation.md describes each field."""

    n: int = 1
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    logit_bias: Mapping[int, float] | None = None
    allowed_token_ids: Sequence[int] | None = None
    json_schema: Mapping[str, Any] | None = None
    seed: int | None = None
    max_tokens: int | None = 16
    stop: str | Sequence[str] | None = None
    stop_token_ids: Sequence[int] | None = None
    ignore_eos: bool = False
    logprobs: int | None = None
    skip_special_tokens: bool = True

    def stop_strings(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else [*(self.stop or [])]

    def choices(self) -> list["SamplingParams"]:
        """One for each of the `n` outputs, with a seed of its own."""
        if self.n < 1:
            raise InvalidArgumentError(f"n is {self.n}, but must be at least 1")
        if "" in self.stop_strings():
            raise InvalidArgumentError("a stop string is empty")
        seed = secrets.randbits(64) if self.seed is None else operator.index(self.seed)
        return [dataclasses.replace(self, n=1, seed=seed + index) for index in range(self.n)]

    def sampling(self) -> _native.Sampling:
        return _native.Sampling(
            self.temperature,
            0 if self.top_k == -1 else self.top_k,
            self.top_p,
            self.min_p,
            self.repetition_penalty,
            self.presence_penalty,
            self.frequency_penalty,
            [*(self.logit_bias or {}).items()],
            (self.seed or 0) % 2**64,
            self.logprobs,
        )


@dataclass
class Logprob:
    logprob: float
    rank: int | None  # From 1, if the token is among the likeliest that were asked for.
    token_bytes: bytes

    @property
    def decoded_token(self) -> str:
        return self.token_bytes.decode(errors="replace")


@dataclass
class CompletionOutput:
    """One output, or in a stream, the part of it that is new."""

    index: int = 0
    text: str = ""
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[dict[int, Logprob]] | None = None  # The chosen token comes first in each.
    finish_reason: str | None = None  # "stop" or "length", once the output is whole.
    num_cached_tokens: int = 0  # Of the prompt.

    @property
    def cumulative_logprob(self) -> float | None:
        if self.logprobs is None:
            return None
        return sum(
            row[token].logprob for token, row in zip(self.token_ids, self.logprobs, strict=True)
        )

    def extend(self, part: "CompletionOutput") -> None:
        self.text += part.text
        self.token_ids += part.token_ids
        if part.logprobs is not None:
            self.logprobs = self.logprobs or []
            self.logprobs += part.logprobs
        self.finish_reason = part.finish_reason
        self.num_cached_tokens = part.num_cached_tokens


@dataclass
class RequestOutput:
    prompt: str | None
    prompt_token_ids: list[int]
    outputs: list[CompletionOutput]

    @property
    def num_cached_tokens(self) -> int:
        return self.outputs[0].num_cached_tokens
