"""limber.LLM: a language model, with its tokenizer and its engine."""

import operator
import os
import queue
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from limber import _native
from limber._compiler import Format, compiling, make_options
from limber._errors import InvalidArgumentError
from limber.text.hub import find_model
from limber.text.masks import Masks
from limber.text.requests import CompletionOutput, RequestOutput, SamplingParams
from limber.text.runner import Deliver, Job, Runner
from limber.text.template import ChatTemplate, Message
from limber.text.tokenizer import Tokenizer
from limber.text.vocabulary import Vocabulary, read_vocabulary

Prompt = str | Mapping[str, Any]


def open_tokenizer(path: Path) -> tuple[Vocabulary, Tokenizer]:
    vocabulary = read_vocabulary(path)
    return vocabulary, Tokenizer(vocabulary)


class LLM:
    """`model` is a GGUF file, a Hugging Face folder, or a name on the Hub.

    Any number of threads may use it at once, and their requests are batched together.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        threads: int = 0,
        quantize: Format | None = None,
        *,
        cache_dtype: str = "float16",
        cache_tokens: int = 0,
        step_tokens: int = 128,
        draft_tokens: int = 7,
    ) -> None:
        path = find_model(model)
        options = make_options(quantize=quantize, cache_dtype=cache_dtype)
        with ThreadPoolExecutor(1) as meanwhile, compiling():
            opening = meanwhile.submit(open_tokenizer, path)
            module = _native.ModuleCache(None).compile_file(path, options)
        vocabulary, self._tokenizer = opening.result()
        self._template = ChatTemplate(vocabulary, self._tokenizer.guard)
        engine = _native.Engine(
            module, threads, cache_tokens, step_tokens, draft_tokens, sys.maxsize
        )
        self.context: int = engine.context
        self._masks = Masks(self._tokenizer, engine.vocabulary_size)
        self._runner = Runner(engine)

    def statistics(self) -> dict[str, int]:
        """The engine's counts of requests, pages and tokens."""
        return self._runner.statistics

    def generate(
        self,
        prompts: Prompt | Sequence[Prompt],
        sampling_params: SamplingParams | Sequence[SamplingParams] | None = None,
        *,
        use_tqdm: bool = False,
    ) -> list[RequestOutput]:
        """Continues each prompt, which is text or {"prompt_token_ids": [...]}."""
        each = [prompts] if isinstance(prompts, str | Mapping) else prompts
        results = [
            RequestOutput(prompt if isinstance(prompt, str) else None, self.encode(prompt), [])
            for prompt in each
        ]
        params = sampling_params or SamplingParams()
        settings = [params] * len(results) if isinstance(params, SamplingParams) else params
        if len(settings) != len(results):
            raise InvalidArgumentError(
                f"{len(results)} prompts have {len(settings)} SamplingParams"
            )
        requests = [
            (result.prompt_token_ids, params)
            for result, params in zip(results, settings, strict=True)
        ]
        for result, (_, wanted) in zip(results, requests, strict=True):
            result.outputs = [CompletionOutput(index) for index in range(wanted.n)]
        outputs = [output for result in results for output in result.outputs]
        for part in self._stream(requests):
            outputs[part.index].extend(part)
        return results

    def chat(
        self,
        messages: Sequence[Any],
        sampling_params: SamplingParams | Sequence[SamplingParams] | None = None,
        *,
        tools: Sequence[Message] | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        use_tqdm: bool = False,
    ) -> list[RequestOutput]:
        """Replies to a conversation, which is a list of messages, or to each of a list of them."""
        each = messages if messages and not isinstance(messages[0], Mapping) else [messages]
        prompts = [
            self.chat_prompt(conversation, tools, chat_template_kwargs) for conversation in each
        ]
        return self.generate(prompts, sampling_params)

    def stream(
        self, prompt: Prompt, sampling_params: SamplingParams | None = None
    ) -> Iterator[CompletionOutput]:
        """Gives each token with its text as it comes. Closing the iterator cancels the request."""
        return self._stream([(self.encode(prompt), sampling_params or SamplingParams())])

    def chat_prompt(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message] | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> dict[str, list[int]]:
        """A conversation as a prompt, by the model's chat template."""
        text = self._template.render(messages, tools, chat_template_kwargs or {})
        return {"prompt_token_ids": self._tokenizer.encode_guarded(self._may_fit(text))}

    def encode(self, prompt: Prompt) -> list[int]:
        if isinstance(prompt, Mapping) and "prompt_token_ids" in prompt:
            return [*map(operator.index, prompt["prompt_token_ids"])]
        text = prompt.get("prompt") if isinstance(prompt, Mapping) else prompt
        if not isinstance(text, str):
            raise TypeError('a prompt must be text or {"prompt_token_ids": [...]}')
        return self._tokenizer.encode(self._may_fit(text))

    def submit(
        self, requests: Sequence[tuple[list[int], SamplingParams]], deliver: Deliver
    ) -> list[Job]:
        """Starts a job for each output of each request, and numbers them in that order."""
        jobs: list[Job] = []
        for prompt, params in requests:
            if len(prompt) >= self.context:
                self._refuse_length(f"{len(prompt)} tokens")
            if not all(0 <= token < self._masks.size for token in prompt):
                raise InvalidArgumentError(
                    f"a prompt's tokens must be from 0 to below {self._masks.size}"
                )
            for choice in params.choices():
                jobs.append(
                    Job(
                        len(jobs),
                        prompt,
                        choice,
                        self._tokenizer,
                        self._masks.make(choice),
                        deliver,
                    )
                )
        self._runner.submit(jobs)
        return jobs

    def _stream(
        self, requests: Sequence[tuple[list[int], SamplingParams]]
    ) -> Iterator[CompletionOutput]:
        parts: queue.SimpleQueue[CompletionOutput | Exception] = queue.SimpleQueue()
        jobs = self.submit(requests, parts.put)
        try:
            for job in jobs:
                job.accepted.result()
            unfinished = len(jobs)
            while unfinished:
                if isinstance(part := parts.get(), Exception):
                    raise part
                unfinished -= part.finish_reason is not None
                yield part
        finally:
            for job in jobs:
                job.cancel()

    def _may_fit(self, text: str) -> str:
        """Refuses text that is far too long, which would be slow to encode."""
        if (
            len(text) > self.context
            and len(text) > 2 * self.context * self._tokenizer.longest_token
        ):
            self._refuse_length(f"{len(text)} characters")
        return text

    def _refuse_length(self, length: str) -> None:
        raise InvalidArgumentError(
            f"the prompt has {length}, but the context holds {self.context} tokens, with the output"
        )
