"""Writes outputs in the protocol's forms: whole, or as the chunks of a stream."""

import math
import time
import uuid
from collections.abc import Sequence
from typing import Any

from limber.text.requests import CompletionOutput, Logprob
from limber.text.tools import CallFinder, Tool

Json = dict[str, Any]


def finite(logprob: float) -> float:
    """JSON has no infinity."""
    return logprob if math.isfinite(logprob) else -9999.0


def token_name(entry: Logprob) -> str:
    """A token that is part of a character is named by its bytes."""
    if entry.decoded_token.encode() == entry.token_bytes:
        return entry.decoded_token
    return "bytes:" + "".join(f"\\x{byte:02x}" for byte in entry.token_bytes)


class Reply:
    """The reply to /v1/completions."""

    prefix, kind, chunk_kind = "cmpl", "text_completion", "text_completion"

    def __init__(self, model: str, count: int, prompt_tokens: int, n: int) -> None:
        self.outputs = [CompletionOutput(index) for index in range(count)]
        self._n = n
        self._prompt_tokens = prompt_tokens
        self._head = {
            "id": f"{self.prefix}-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
        }

    def usage(self) -> Json:
        made = sum(len(output.token_ids) for output in self.outputs)
        cached = sum(output.num_cached_tokens for output in self.outputs[:: self._n])
        return {
            "prompt_tokens": self._prompt_tokens,
            "completion_tokens": made,
            "total_tokens": self._prompt_tokens + made,
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    def whole(self) -> Json:
        choices = [self._choice(output) for output in self.outputs]
        return self._head | {"object": self.kind, "choices": choices, "usage": self.usage()}

    def chunk(self, choices: list[Json]) -> Json:
        return self._head | {"object": self.chunk_kind, "choices": choices}

    def first_deltas(self) -> list[Json]:
        return []

    def deltas(self, part: CompletionOutput) -> list[Json]:
        return [self._choice(part)]

    def _choice(self, output: CompletionOutput) -> Json:
        logprobs = None
        if output.logprobs is not None:
            chosen = [next(iter(row.values())) for row in output.logprobs]
            logprobs = {
                "tokens": [token_name(entry) for entry in chosen],
                "token_logprobs": [finite(entry.logprob) for entry in chosen],
                "top_logprobs": [
                    {token_name(entry): finite(entry.logprob) for entry in reversed(row.values())}
                    for row in output.logprobs
                ],
            }
        return {
            "index": output.index,
            "text": output.text,
            "logprobs": logprobs,
            "finish_reason": output.finish_reason,
        }


def describe_token(entry: Logprob) -> Json:
    return {
        "token": token_name(entry),
        "logprob": finite(entry.logprob),
        "bytes": [*entry.token_bytes],
    }


def chat_logprobs(output: CompletionOutput) -> Json | None:
    if output.logprobs is None:
        return None
    content = []
    for row in output.logprobs:
        ranked = sorted(
            (entry for entry in row.values() if entry.rank), key=lambda entry: entry.rank or 0
        )
        content.append(
            describe_token(next(iter(row.values())))
            | {"top_logprobs": [*map(describe_token, ranked)]}
        )
    return {"content": content}


def tool_calls(functions: list[dict[str, str]]) -> list[Json]:
    """Mistral's templates take only ids of nine letters and digits."""
    return [
        {"index": i, "id": uuid.uuid4().hex[:9], "type": "function", "function": function}
        for i, function in enumerate(functions)
    ]


class ChatReply(Reply):
    """The reply to /v1/chat/completions. In a stream, each tool call comes whole, at the end."""

    prefix, kind, chunk_kind = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, model: str, n: int, prompt_tokens: int, tools: Sequence[Tool]) -> None:
        super().__init__(model, n, prompt_tokens, n)
        self._finders = [CallFinder(tools) for _ in range(n)]

    def first_deltas(self) -> list[Json]:
        return [
            {"index": i, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}
            for i in range(len(self.outputs))
        ]

    def deltas(self, part: CompletionOutput) -> list[Json]:
        message, ending = self._message(part)
        common = {"index": part.index, "logprobs": None, "finish_reason": None}
        deltas = (
            [common | {"delta": message, "logprobs": chat_logprobs(part)}]
            if any(message.values()) or part.logprobs
            else []
        )
        return deltas + ([common | {"delta": {}, "finish_reason": ending}] if ending else [])

    def _choice(self, output: CompletionOutput) -> Json:
        message, ending = self._message(output)
        return {
            "index": output.index,
            "message": {"role": "assistant"} | message,
            "logprobs": chat_logprobs(output),
            "finish_reason": ending,
        }

    def _message(self, part: CompletionOutput) -> tuple[Json, str | None]:
        finder = self._finders[part.index]
        text = finder.add(part.text)
        rest, calls = finder.finish() if part.finish_reason else ("", [])
        if calls:
            return {"content": text + rest or None, "tool_calls": tool_calls(calls)}, "tool_calls"
        return {"content": text + rest}, part.finish_reason
