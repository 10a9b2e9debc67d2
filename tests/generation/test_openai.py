"""The server, through the openai package."""

import json
from typing import Literal

import openai
import pydantic
import pytest
from chat_server import ChatServer
from tiny_models import TinyModel

from limber import SamplingParams

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # What it calls completions.

MESSAGES = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
]
LETTERS = {str(token): 20 for token in range(100, 110)}


class Weather(pydantic.BaseModel):
    class Place(pydantic.BaseModel):
        city: Literal["Oslo", "Lima"]

    place: Place
    is_hourly: bool


@pytest.fixture(scope="module")
def server(tiny_gguf, module_cache):
    with ChatServer(tiny_gguf) as running:
        yield running


def test_models(server):
    assert [model.id for model in server.client.models.list()] == ["tiny.gguf"]
    assert server.client.models.retrieve("tiny.gguf").owned_by == "limber"
    assert server.url.startswith("http://127.0.0.1:")


def test_chat_is_the_same_whole_streamed_and_in_python(server, llm):
    asked = {
        "model": "any",
        "messages": MESSAGES,
        "seed": 4,
        "n": 2,
        "max_completion_tokens": 12,
        "logprobs": True,
        "top_logprobs": 2,
        "stop": None,
    }
    whole = server.client.chat.completions.create(**asked)
    local = llm.chat(MESSAGES, SamplingParams(n=2, seed=4, max_tokens=12))[0]
    assert [choice.message.content for choice in whole.choices] == [
        output.text for output in local.outputs
    ]
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (
        len(local.prompt_token_ids),
        24,
    )
    assert [len(entry.top_logprobs) for entry in whole.choices[0].logprobs.content] == [2] * 12
    *chunks, last = server.client.chat.completions.create(
        **asked, stream=True, stream_options={"include_usage": True}
    )
    assert last.choices == [] and last.usage.total_tokens == whole.usage.total_tokens
    assert last.usage.prompt_tokens_details.cached_tokens == whole.usage.prompt_tokens - 1
    for choice in whole.choices:
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert (
            own[0].delta.role == "assistant"
            and own[-1].finish_reason == choice.finish_reason == "length"
        )
        assert "".join(part.delta.content or "" for part in own) == choice.message.content
        assert [
            entry for part in own if part.logprobs for entry in part.logprobs.content
        ] == choice.logprobs.content


def test_completions_with_stop_strings(server):
    asked = {
        "model": "any",
        "seed": 1,
        "max_tokens": 30,
        "logit_bias": LETTERS,
        "extra_body": {"top_k": 8},
    }
    reply = server.client.completions.create(prompt=["a", "b"], logprobs=1, **asked)
    text = reply.choices[0].text
    assert (
        len(text) == len(reply.choices[0].logprobs.tokens) == 30 and reply.usage.prompt_tokens == 2
    )
    stop = text[20:24]
    chunks = [*server.client.completions.create(prompt=[100], stop=stop, stream=True, **asked)]
    assert "".join(chunk.choices[0].text for chunk in chunks) == text[: text.index(stop)]
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_a_json_schema(server):
    reply = server.client.chat.completions.parse(
        model="any", messages=MESSAGES, response_format=Weather
    )
    assert reply.choices[0].message.parsed.place.city in ("Oslo", "Lima")


def test_tool_calls_whole_streamed_and_answered(server):
    tools = [
        {"type": "function", "function": {"name": "time"}},
        openai.pydantic_function_tool(Weather),
    ]
    asked = {
        "model": "any",
        "tools": tools,
        "seed": 2,
        "tool_choice": {"type": "function", "function": {"name": "Weather"}},
    }
    choice = server.client.chat.completions.create(messages=MESSAGES, **asked).choices[0]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.function.name) == (
        "tool_calls",
        None,
        "Weather",
    )
    with server.client.chat.completions.stream(
        messages=MESSAGES, **asked | {"tools": tools[1:]}
    ) as stream:
        streamed = stream.get_final_completion().choices[0].message.tool_calls[0].function
    assert streamed.parsed_arguments == Weather.model_validate_json(call.function.arguments)
    answered = [
        *MESSAGES,
        choice.message,
        {"role": "tool", "tool_call_id": call.id, "content": "Rain"},
    ]
    again = server.client.chat.completions.create(
        messages=answered, **asked | {"tool_choice": "required", "tools": tools[:1]}
    )
    assert json.loads(again.choices[0].message.tool_calls[0].function.arguments) == {}


@pytest.mark.parametrize("stream", [False, True])
def test_bad_requests_name_their_cause(server, stream):
    for fields, words in [
        ({"messages": [{"role": "user", "content": "a" * 5000}]}, "the context holds 4096"),
        ({"messages": "Hi"}, "messages"),
        ({"messages": []}, "no messages"),
        ({"temperature": -1}, "temperature is -1"),
        ({"logit_bias": {str(2**40): 1}}, "too large"),
        ({"tool_choice": "required"}, "not among the tools"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            server.client.chat.completions.create(
                **{"model": "any", "messages": MESSAGES, "stream": stream} | fields
            )
    with pytest.raises(openai.PermissionDeniedError, match="web page"):
        server.client.models.list(extra_headers={"Origin": "http://example.com"})


def test_a_token_a_full_queue_and_clients_that_leave(tmp_path):
    endless = {"prompt": "a", "max_tokens": 10**9, "ignore_eos": True}
    model = TinyModel(max_position_embeddings=10**6).save_folder(tmp_path)
    with ChatServer(model, "--max-queue=2", token="secret") as server:
        with pytest.raises(openai.AuthenticationError):
            server.client.with_options(api_key="wrong").models.list()
        connections = [
            server.post_without_reading(**endless, stream=stream) for stream in (False, True)
        ]
        assert server.wait_for(running=2)["pages_in_use"] >= 2
        with pytest.raises(openai.InternalServerError, match="queue is full") as refusal:
            server.client.completions.create(model="any", prompt="a")
        assert refusal.value.status_code == 503
        for connection in connections:
            connection.close()
        assert (
            server.wait_for(running=0, pages_in_use=0)['requests_total{outcome="cancelled"}'] == 2
        )
        assert (
            server.client.completions.create(
                model="any", prompt="a", max_tokens=1
            ).usage.total_tokens
            == 2
        )
