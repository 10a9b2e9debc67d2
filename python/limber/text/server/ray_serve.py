"""The same application on Ray Serve, for more than one machine. It needs limber-vm[ray,text].

serve run limber.text.server.ray_serve:application model=model.gguf replicas=4 threads=2
"""

import os
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from ray import serve

from limber.text.llm import LLM
from limber.text.server.application import make_application
from limber.text.server.main import model_name, read_token

DEFAULTS: dict[str, Any] = {"replicas": 1, "threads": 1, "quantize": None, "max_queue": 256}


def application(arguments: Mapping[str, Any]) -> serve.Application:
    """From `model`, which every node must find, and any of DEFAULTS. The token is $LIMBER_TOKEN."""
    settings = {**DEFAULTS, **arguments}
    if settings.keys() != {"model", *DEFAULTS}:
        raise ValueError(f"expected model, and any of {[*DEFAULTS]}, but got {[*arguments]}")
    model = settings["model"]
    model = os.path.abspath(model) if os.path.exists(model) else model
    threads, max_queue, token = (
        int(settings["threads"]),
        int(settings["max_queue"]),
        read_token(None),
    )

    def build() -> FastAPI:
        return make_application(
            LLM(model, threads, settings["quantize"]), model_name(model), token, max_queue
        )

    class Chat:
        """One replica, which calls `build` when it starts."""

    deployment: Any = serve.deployment(serve.ingress(build)(Chat))
    options = {
        "num_replicas": int(settings["replicas"]),
        "ray_actor_options": {"num_cpus": threads},
    }
    bound: serve.Application = deployment.options(
        max_ongoing_requests=max_queue, max_queued_requests=max_queue, **options
    ).bind()
    return bound
