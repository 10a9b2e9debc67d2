"""The server's metrics, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from limber.text.llm import LLM

GAUGES = {
    "running": "Outputs that have pages",
    "waiting": "Outputs that wait for pages or for a step",
    "page_limit": "Pages that the KV cache may have",
    "pages_in_use": "Pages that running outputs hold",
    "pages_cached": "Pages that are kept for later prompts",
}
COUNTERS = {
    "steps": "Runs of the model",
    "computed_tokens": "Tokens that went through the model",
    "cached_tokens": "Tokens of prompts that were found in the cache",
    "generated_tokens": "Tokens of outputs",
    "drafted_tokens": "Tokens that were guessed",
    "accepted_tokens": "Guesses that were right",
    "preemptions": "Times that an output gave up its pages",
}
SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


class Metrics(Collector):
    def __init__(self, llm: LLM) -> None:
        self._llm = llm
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.requests = Counter(
            "limber_chat_requests",
            "Requests, by how they ended",
            ["outcome"],
            registry=self._registry,
        )
        self.first_token = Histogram(
            "limber_chat_first_token_seconds",
            "From a request to its first token",
            buckets=SECONDS,
            registry=self._registry,
        )
        self.duration = Histogram(
            "limber_chat_request_seconds",
            "From a request to its last token",
            buckets=SECONDS,
            registry=self._registry,
        )

    def collect(self) -> Iterator[Metric]:
        now = self._llm.statistics()
        for name, meaning in GAUGES.items():
            yield GaugeMetricFamily(f"limber_chat_{name}", meaning, now[name])
        for name, meaning in COUNTERS.items():
            yield CounterMetricFamily(f"limber_chat_{name}", meaning, now[name])

    def text(self) -> bytes:
        return generate_latest(self._registry)
