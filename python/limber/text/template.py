"""Turns a conversation into a prompt, by the model's own Jinja template."""

import functools
import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from limber._errors import InvalidArgumentError
from limber.text.tools import explain_tools
from limber.text.vocabulary import Vocabulary

Message = Mapping[str, Any]

# Some templates make a control token from the role, so it cannot be just any text.
ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


def refuse(reason: str) -> NoReturn:
    raise InvalidArgumentError(reason)


def to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Unlike Jinja's own filter, it escapes nothing for HTML."""
    return json.dumps(value, ensure_ascii=False, **options)


@functools.lru_cache(maxsize=8)
def compile_template(source: str) -> jinja2.Template:
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = to_json
    jinja.globals |= {"raise_exception": refuse, "strftime_now": time.strftime}
    # These tags mark the assistant's text for training.
    source = re.sub(r"({%-?\s*)(end)?generation(\s*-?%})", r"\1\2with\3", source)
    return jinja.from_string(source)


def text_of(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if any(part["type"] != "text" for part in content):
        refuse("a message may hold only text")
    return "".join(part["text"] for part in content)


def with_parsed_arguments(call: Mapping[str, Any]) -> dict[str, Any]:
    function = dict(call["function"])
    if isinstance(function["arguments"], str):
        function["arguments"] = json.loads(function["arguments"] or "{}")
    return {**call, "function": function}


def normalize(message: Message) -> dict[str, Any]:
    if message["role"] not in ROLES:
        refuse(f"a role must be one of {', '.join(ROLES)}, not {message['role']!r}")
    result = {name: value for name, value in message.items() if value not in (None, [])}
    if "tool_calls" in result:
        result["tool_calls"] = [with_parsed_arguments(call) for call in result["tool_calls"]]
    return result | {"role": ROLES[message["role"]], "content": text_of(message.get("content"))}


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {map_strings(key, change): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class ChatTemplate:
    def __init__(self, vocabulary: Vocabulary, guard: Callable[[str], str]) -> None:
        self._templates = vocabulary.templates
        self._named_tokens = vocabulary.named_tokens
        self._guard = guard

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message] | None,
        variables: Mapping[str, Any],
    ) -> str:
        source = (self._templates.get("tool_use") if tools else None) or self._templates.get(
            "default"
        )
        if source is None:
            refuse("the model has no chat template, so it can only complete text")
        try:
            conversation = [normalize(message) for message in messages] or refuse(
                "there are no messages"
            )
            if not re.search(r"\btools\b", source):
                conversation = explain_tools(conversation, tools or [])
            given = {
                "add_generation_prompt": True,
                **variables,
                "messages": conversation,
                "tools": tools or None,
            }
            return compile_template(source).render(
                map_strings(given, self._guard) | self._named_tokens
            )
        except InvalidArgumentError:
            raise
        except (
            jinja2.TemplateError,
            LookupError,
            TypeError,
            ValueError,
            ArithmeticError,
            RecursionError,
        ) as error:
            refuse(f"the messages do not fit the chat template: {error!r}")
