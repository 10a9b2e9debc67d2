"""One request's jobs, seen from the event loop. They end when their client leaves."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from fastapi import Request

from limber._errors import CancelledError
from limber.text.llm import LLM
from limber.text.requests import CompletionOutput, SamplingParams
from limber.text.runner import Job
from limber.text.server.metrics import Metrics


class Exchange:
    def __init__(self, http: Request, metrics: Metrics, on_close: Callable[[], object]) -> None:
        self._metrics = metrics
        self._on_close: Callable[[], object] | None = on_close
        self._start = time.monotonic()
        self._loop = asyncio.get_running_loop()
        self._parts: asyncio.Queue[CompletionOutput | Exception] = asyncio.Queue()
        self._jobs: list[Job] = []
        self._watcher = asyncio.create_task(self._watch(http))

    def submit(self, llm: LLM, prompts: list[list[int]], params: SamplingParams) -> None:
        """It may be slow, so it is for another thread."""
        self._jobs = llm.submit([(prompt, params) for prompt in prompts], self._deliver)
        if self._on_close is None:
            self._cancel()

    async def accepted(self) -> None:
        for job in self._jobs:
            await asyncio.wrap_future(job.accepted)

    async def parts(self) -> AsyncIterator[CompletionOutput]:
        unfinished, is_first = len(self._jobs), True
        try:
            while unfinished:
                if isinstance(part := await self._parts.get(), Exception):
                    self.close("failed")
                    raise part
                if is_first:
                    self._metrics.first_token.observe(time.monotonic() - self._start)
                unfinished, is_first = unfinished - (part.finish_reason is not None), False
                yield part
            self._metrics.duration.observe(time.monotonic() - self._start)
            self.close("ok")
        finally:
            self.close("cancelled")

    def close(self, outcome: str) -> None:
        if self._on_close is None:
            return
        self._on_close()
        self._on_close = None
        self._cancel()
        self._watcher.cancel()
        self._metrics.requests.labels(outcome).inc()
        self._parts.put_nowait(CancelledError("the client has left"))

    def _cancel(self) -> None:
        for job in self._jobs:
            job.cancel()

    def _deliver(self, part: CompletionOutput | Exception) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._parts.put_nowait, part)

    async def _watch(self, http: Request) -> None:
        while (await http.receive())["type"] != "http.disconnect":
            pass
        self.close("cancelled")
