"""limber chat: answers a prompt, holds a conversation, or serves the OpenAI protocol."""

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from limber._errors import Error, InvalidArgumentError
from limber.text.llm import LLM
from limber.text.requests import SamplingParams


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="limber chat", description="Talk to a language model.")
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a Hugging Face folder or a name on the Hub")
    add("prompt", metavar="PROMPT", nargs="?", help="answer only this")
    add("--threads", type=int, default=0, help="default: every core")
    add("--quantize", choices=["bf16", "int8", "int4"], help="round float weights")
    add("--cache-tokens", type=int, default=0, help="the most that the KV cache holds")
    add = parser.add_argument_group("talking").add_argument
    add("--system", help="the system message")
    add("--temperature", type=float, default=0.6, help="default: %(default)s")
    add("--max-tokens", type=int, help="the most in one reply")
    add("--seed", type=int)
    add = parser.add_argument_group("serving").add_argument
    add("--serve", action="store_true", help="serve the OpenAI protocol")
    add("--host", default="127.0.0.1", help="default: %(default)s")
    add("--port", type=int, default=8000, help="default: %(default)s; 0 is any")
    add(
        "--token-file", type=Path, help="holds the bearer token to require (default: $LIMBER_TOKEN)"
    )
    add("--max-queue", type=int, default=256, help="outputs in progress (default: %(default)s)")
    options = parser.parse_intermixed_args(arguments)
    if options.serve and options.prompt is not None:
        parser.error("--serve takes no prompt")
    if not 0 <= options.port < 65536 or options.max_queue < 1 or options.threads < 0:
        parser.error("--port, --max-queue or --threads is out of range")
    return options


def answer(llm: LLM, messages: list[dict[str, str]], params: SamplingParams) -> str:
    reply = ""
    for part in llm.stream(llm.chat_prompt(messages), params):
        reply += part.text
        # The model's text must not drive a terminal.
        shown = (
            re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "", part.text)
            if sys.stdout.isatty()
            else part.text
        )
        print(shown, end="", flush=True)
    print()
    return reply


def questions() -> Iterator[str]:
    if sys.stdin.isatty():
        import readline  # noqa: F401 (it gives `input` line editing)

        print("Ctrl-C stops a reply, and Ctrl-D leaves.", file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line


def talk(llm: LLM, options: argparse.Namespace) -> None:
    params = SamplingParams(
        temperature=options.temperature, max_tokens=options.max_tokens, seed=options.seed
    )
    messages = [{"role": "system", "content": options.system}] if options.system else []
    is_interactive = options.prompt is None and sys.stdin.isatty()
    for question in questions() if options.prompt is None else [options.prompt]:
        asked = [*messages, {"role": "user", "content": question}]
        try:
            messages = [*asked, {"role": "assistant", "content": answer(llm, asked, params)}]
        except (KeyboardInterrupt, InvalidArgumentError) as error:
            if not is_interactive:
                raise
            print(error, file=sys.stderr)


def run_command(arguments: list[str]) -> int:
    options = parse_arguments(arguments)

    def open_model() -> LLM:
        return LLM(
            options.model, options.threads, options.quantize, cache_tokens=options.cache_tokens
        )

    try:
        if options.serve:
            from limber.text.server.main import serve  # It is slow to import.

            serve(open_model, options)
        else:
            talk(open_model(), options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError, UnicodeError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 1
    return 0
