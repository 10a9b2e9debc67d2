"""limber chat --serve: the application on a socket."""

import argparse
import os
import signal
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from limber._errors import InvalidArgumentError
from limber.text.llm import LLM
from limber.text.server.application import make_application


def read_token(file: Path | None) -> str | None:
    """It is never an argument, which any user could read."""
    text = (
        os.environ.get("LIMBER_TOKEN")
        if file is None
        else file.read_text(encoding="utf-8-sig").partition("\n")[0]
    )
    if text is not None and not text.strip():
        raise InvalidArgumentError(f"{file or 'LIMBER_TOKEN'} gives no token")
    return text and text.strip()


def model_name(model: str) -> str:
    """Clients do not learn where the model lies."""
    return os.path.basename(os.path.abspath(model)) if os.path.exists(model) else model


def serve(open_model: Callable[[], LLM], options: argparse.Namespace) -> None:
    token = read_token(options.token_file)
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    listener = socket.create_server((options.host, options.port), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    application = make_application(
        open_model(), model_name(options.model), token, options.max_queue
    )
    host = f"[{options.host}]" if family == socket.AF_INET6 else options.host
    # The server ends on either of these, and afterwards raises it again.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    server = uvicorn.Server(
        uvicorn.Config(application, log_level="warning", timeout_graceful_shutdown=30)
    )
    print(f"Serving on http://{host}:{listener.getsockname()[1]}/v1", flush=True)
    server.run([listener])
