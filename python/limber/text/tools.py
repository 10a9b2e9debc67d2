"""Tool calls. Models write them as JSON, between <tool_call> tags or else as the whole reply."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from limber.text.stream import overlap

Tool = Mapping[str, Any]  # As the OpenAI protocol has it.

OPEN, CLOSE = "<tool_call>", "</tool_call>"


def explain_tools(messages: list[dict[str, Any]], tools: Sequence[Tool]) -> list[dict[str, Any]]:
    """Puts tools, calls and results in words, for a template that knows nothing of them."""
    plain: list[dict[str, Any]] = []
    for before, message in zip([{}, *messages], messages, strict=False):
        calls = [
            json.dumps(call["function"], ensure_ascii=False)
            for call in message.get("tool_calls", [])
        ]
        content = message["content"] + "".join(f"{OPEN}{call}{CLOSE}" for call in calls)
        if message["role"] == before.get("role") == "tool":  # Roles may have to alternate.
            plain[-1]["content"] += f"\nThe next tool's result: {content}"
        elif message["role"] == "tool":
            plain.append({"role": "user", "content": f"The tool's result: {content}"})
        else:
            plain.append(message | {"content": content})
    if not tools:
        return plain
    listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    form = f'{OPEN}{{"name": NAME, "arguments": {{...}}}}{CLOSE}'
    advice = f"You have these tools:\n{listing}\nTo call one, reply with {form}"
    if plain[0]["role"] == "system":
        advice = f"{plain.pop(0)['content']}\n\n{advice}"
    return [{"role": "system", "content": advice}, *plain]


def call_schema(tools: Sequence[Tool]) -> dict[str, Any]:
    """The JSON schema of one call of any of `tools`."""
    choices = []
    for i, tool in enumerate(tools):
        given = tool["function"].get("parameters") or {
            "type": "object",
            "additionalProperties": False,
        }
        # A reference is from the root of the schema, which this part no longer is.
        moved = json.dumps(given).replace(
            '"$ref": "#', f'"$ref": "#/anyOf/{i}/properties/arguments'
        )
        fields = {"name": {"const": tool["function"]["name"]}, "arguments": json.loads(moved)}
        choices.append(
            {
                "type": "object",
                "properties": fields,
                "required": [*fields],
                "additionalProperties": False,
            }
        )
    return {"anyOf": choices}


class CallFinder:
    """Passes a reply's text on, until a call may have begun. It holds the rest until the end."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._names = [tool["function"]["name"] for tool in tools]
        self._held = ""
        self._has_spoken = False

    def add(self, text: str) -> str:
        if not self._names:
            return text
        self._held += text
        if not self._has_spoken and self._held.lstrip()[:1] in ("", "{", "["):
            return ""
        self._has_spoken = True
        end = (
            self._held.find(OPEN)
            if OPEN in self._held
            else len(self._held) - overlap(self._held, [OPEN])
        )
        spoken, self._held = self._held[:end], self._held[end:]
        return spoken

    def finish(self) -> tuple[str, list[dict[str, str]]]:
        """The text that was held, apart from the calls in it, and those."""
        if calls := self._parse(self._held):
            return "", calls

        def take(tagged: re.Match[str]) -> str:
            found = self._parse(tagged[0])
            calls.extend(found)
            return "" if found else tagged[0]

        return re.sub(rf"{OPEN}.*?(?:{CLOSE}|\Z)", take, self._held, flags=re.DOTALL), calls

    def _parse(self, rest: str) -> list[dict[str, str]]:
        """None, unless the text is only calls."""
        calls = []
        try:
            while rest := re.sub(rf"^(\s|[][,;]|{OPEN}|{CLOSE})+", "", rest):
                call, end = json.JSONDecoder().raw_decode(rest)
                if call["name"] not in self._names:
                    return []
                arguments = call.get("arguments", call.get("parameters", {}))
                text = (
                    arguments
                    if isinstance(arguments, str)
                    else json.dumps(arguments, ensure_ascii=False)
                )
                calls.append({"name": call["name"], "arguments": text})
                rest = rest[end:]
        except (ValueError, TypeError, KeyError):
            return []
        return calls
