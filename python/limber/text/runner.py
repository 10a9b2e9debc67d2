"""Steps an engine on a thread of its own, for requests that come from any thread."""

import atexit
import functools
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future

from limber import _native
from limber._errors import InvalidArgumentError
from limber.text.masks import Mask
from limber.text.requests import CompletionOutput, Logprob, SamplingParams
from limber.text.stream import TextStream
from limber.text.tokenizer import Tokenizer

# It is called on the engine's thread, with each part of an output, or with what ended it.
Deliver = Callable[[CompletionOutput | Exception], object]


class Job:
    """The making of one output."""

    def __init__(
        self,
        index: int,
        prompt: list[int],
        params: SamplingParams,
        tokenizer: Tokenizer,
        mask: Mask | None,
        deliver: Deliver,
    ) -> None:
        self.accepted: Future[None] = Future()
        self.accepted.set_running_or_notify_cancel()
        self.deliver = deliver
        self.is_cancelled = False
        self._index = index
        self._prompt = prompt
        self._params = params
        self._tokenizer = tokenizer
        self._mask = mask
        self._first_mask = mask.after(None) if mask else None
        decode = functools.partial(tokenizer.decode, skip_special_tokens=params.skip_special_tokens)
        self._text = TextStream(decode, prompt, params.stop_strings())

    def cancel(self) -> None:
        self.is_cancelled = True

    def start(self, engine: _native.Engine) -> int:
        params = self._params
        stops = [
            *(params.stop_token_ids or []),
            *([] if params.ignore_eos else self._tokenizer.stop_ids),
        ]
        limit = (
            engine.context if params.max_tokens is None else min(params.max_tokens, engine.context)
        )
        try:
            request = engine.add(self._prompt, limit, stops, params.sampling())
        except TypeError:
            raise InvalidArgumentError(
                "a token or a sampling parameter has the wrong type, or is too large"
            ) from None
        try:
            if self._first_mask is not None:
                engine.set_mask(request, self._first_mask)
        except InvalidArgumentError:
            engine.cancel(request)
            raise
        return request

    def advance(self, engine: _native.Engine, new: _native.Generated) -> CompletionOutput:
        text = self._text.add([] if new.ending == "stop" else [new.token], new.ending is not None)
        ending = "stop" if self._text.has_stopped else new.ending
        if self._mask is not None and ending is None:
            engine.set_mask(new.request, self._mask.after(new.token))
        logprobs = None if self._params.logprobs is None else [self._logprobs(new)]
        return CompletionOutput(self._index, text, [new.token], logprobs, ending, new.cached_tokens)

    def _logprobs(self, new: _native.Generated) -> dict[int, Logprob]:
        ranks = {token: rank for rank, (token, _) in enumerate(new.likeliest, 1)}
        return {
            token: Logprob(logprob, ranks.get(token), self._tokenizer.token_bytes(token))
            for token, logprob in [(new.token, new.logprob), *new.likeliest]
        }


class Runner:
    """Its thread lives only while there are jobs."""

    def __init__(self, engine: _native.Engine) -> None:
        self.statistics = engine.statistics()  # As of the last step.
        self._engine = engine
        self._jobs: dict[int, Job] = {}
        self._lock = threading.Lock()  # For the next two.
        self._inbox: list[Job] = []
        self._is_running = False
        self._is_closing = False
        self._thread: threading.Thread | None = None
        RUNNERS.add(self)

    def close(self) -> None:
        """Abandons the jobs, and waits for the step in progress."""
        self._is_closing = True
        if self._thread is not None:
            self._thread.join()

    def submit(self, jobs: list[Job]) -> None:
        with self._lock:
            self._inbox += jobs
            if not self._is_running:
                self._thread = threading.Thread(target=self._run, name="limber-engine", daemon=True)
                self._thread.start()
                self._is_running = True

    def _run(self) -> None:
        while True:
            with self._lock:
                arrived, self._inbox = self._inbox, []
                self._is_running = bool(arrived or self._jobs) and not self._is_closing
                if not self._is_running:
                    return
            for request in [request for request, job in self._jobs.items() if job.is_cancelled]:
                self._end(request)
            for job in arrived:
                self._start(job)
            news = self._step()
            self.statistics = self._engine.statistics()
            for job, part in news:
                job.deliver(part)

    def _start(self, job: Job) -> None:
        try:
            self._jobs[job.start(self._engine)] = job
        except Exception as error:
            job.accepted.set_exception(error)
        else:
            job.accepted.set_result(None)

    def _end(self, request: int) -> Job:
        self._engine.cancel(request)
        return self._jobs.pop(request)

    def _step(self) -> list[tuple[Job, CompletionOutput | Exception]]:
        try:
            generated = self._engine.step()
        except Exception as error:
            return [(self._end(request), error) for request in [*self._jobs]]
        news: list[tuple[Job, CompletionOutput | Exception]] = []
        for new in generated:
            if (job := self._jobs.get(new.request)) is None:
                continue  # A stop string came earlier in this step.
            try:
                part = job.advance(self._engine, new)
                news.append((self._end(new.request) if part.finish_reason else job, part))
            except Exception as error:
                news.append((self._end(new.request), error))
        return news


RUNNERS: weakref.WeakSet[Runner] = weakref.WeakSet()


@atexit.register
def close_runners() -> None:
    """A stream that nobody reads must not keep the process alive."""
    for runner in [*RUNNERS]:
        runner.close()
