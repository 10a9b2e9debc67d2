"""The endpoints, who may call them, and their errors."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from limber._errors import Error, InvalidArgumentError
from limber.text.llm import LLM
from limber.text.server.bodies import Body, ChatBody, CompletionBody
from limber.text.server.exchange import Exchange
from limber.text.server.metrics import Metrics
from limber.text.server.replies import ChatReply, Json, Reply

LARGEST_BODY = 8 << 20

SomeBody = TypeVar("SomeBody", bound=Body)


def describe_error(error: Exception) -> tuple[int, Json]:
    status, message = 400 if isinstance(error, InvalidArgumentError) else 500, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    kind = "invalid_request_error" if status < 500 else "server_error"
    return status, {"error": {"message": message, "type": kind, "param": None, "code": None}}


async def error_response(http: Request, error: Exception) -> Response:
    status, body = describe_error(error)
    return JSONResponse(body, status, getattr(error, "headers", None))


async def read_body(http: Request, form: type[SomeBody]) -> SomeBody:
    data = bytearray()
    async for piece in http.stream():
        data += piece
        if len(data) > LARGEST_BODY:
            raise HTTPException(413, f"the body is larger than {LARGEST_BODY} bytes")
    try:
        return form.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidArgumentError(
            f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}"
        ) from None


def event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


async def events(exchange: Exchange, reply: Reply, has_usage: bool) -> AsyncIterator[str]:
    try:
        for delta in reply.first_deltas():
            yield event(reply.chunk([delta]))
        async for part in exchange.parts():
            reply.outputs[part.index].extend(part)
            for delta in reply.deltas(part):
                yield event(reply.chunk([delta]))
        if has_usage:
            yield event(reply.chunk([]) | {"usage": reply.usage()})
    except Error as error:
        yield event(describe_error(error)[1])
    finally:
        exchange.close("cancelled")
    yield "data: [DONE]\n\n"


class Service:
    def __init__(self, llm: LLM, name: str, token: str | None, max_queue: int) -> None:
        self._llm = llm
        self._name = name
        self._token = token
        self._max_queue = max_queue
        self._queued = 0
        self._metrics = Metrics(llm)
        self._model = {
            "id": name,
            "object": "model",
            "created": int(time.time()),
            "owned_by": "limber",
            "max_model_len": llm.context,
        }

    async def authorize(self, http: Request) -> None:
        if self._token is None:
            if "origin" in http.headers:
                raise HTTPException(
                    403, "a request from a web page needs a server that has a token"
                )
            return
        scheme, _, given = http.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(
            given.encode("latin-1"), self._token.encode()
        ):
            raise HTTPException(
                401, "the bearer token is missing or wrong", {"WWW-Authenticate": "Bearer"}
            )

    async def health(self) -> Response:
        return Response()

    async def metrics(self) -> Response:
        return Response(self._metrics.text(), media_type=CONTENT_TYPE_LATEST)

    async def models(self) -> Response:
        return JSONResponse({"object": "list", "data": [self._model]})

    async def model(self, name: str) -> Response:
        if name != self._name:
            raise HTTPException(404, f"this server has only the model {self._name}")
        return JSONResponse(self._model)

    async def complete(self, http: Request) -> Response:
        body = await read_body(http, CompletionBody)
        prompts = body.prompts()
        count = len(prompts) * body.n
        return await self._answer(
            http,
            body,
            count,
            lambda: prompts,
            lambda tokens: Reply(self._name, count, tokens, body.n),
        )

    async def chat(self, http: Request) -> Response:
        body = await read_body(http, ChatBody)
        tools = body.offered_tools()
        return await self._answer(
            http,
            body,
            body.n,
            lambda: [self._llm.chat_prompt(body.messages, tools, body.chat_template_kwargs)],
            lambda tokens: ChatReply(self._name, body.n, tokens, tools),
        )

    def _admit(self, http: Request, count: int) -> Exchange:
        if count > self._max_queue:
            raise InvalidArgumentError(
                f"{count} outputs are more than the queue holds, which is {self._max_queue}"
            )
        if self._queued + count > self._max_queue:
            self._metrics.requests.labels("busy").inc()
            raise HTTPException(
                503, f"the queue is full: it holds {self._max_queue} outputs", {"Retry-After": "1"}
            )

        def leave() -> None:
            self._queued -= count

        self._queued += count
        return Exchange(http, self._metrics, leave)

    async def _answer(
        self,
        http: Request,
        body: ChatBody | CompletionBody,
        count: int,
        prompts: Callable[[], list[Any]],
        make_reply: Callable[[int], Reply],
    ) -> Response:
        def start() -> Reply:
            encoded = [self._llm.encode(prompt) for prompt in prompts()]
            exchange.submit(self._llm, encoded, body.params())
            return make_reply(sum(map(len, encoded)))

        exchange = self._admit(http, count)
        try:
            reply = await asyncio.to_thread(start)
            await exchange.accepted()
        except BaseException:
            exchange.close("refused")
            raise
        if body.stream:
            stream = events(exchange, reply, bool(body.stream_options.include_usage))
            headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
            return StreamingResponse(stream, headers=headers, media_type="text/event-stream")
        async for part in exchange.parts():
            reply.outputs[part.index].extend(part)
        return JSONResponse(reply.whole())


def make_application(
    llm: LLM, name: str, token: str | None = None, max_queue: int = 256
) -> FastAPI:
    service = Service(llm, name, token, max_queue)
    guarded = APIRouter(dependencies=[Depends(service.authorize)])
    guarded.get("/metrics")(service.metrics)
    guarded.get("/v1/models")(service.models)
    guarded.get("/v1/models/{name:path}")(service.model)
    guarded.post("/v1/completions")(service.complete)
    guarded.post("/v1/chat/completions")(service.chat)
    application = FastAPI(openapi_url=None)
    application.get("/health")(service.health)
    application.include_router(guarded)
    for kind in (Error, HTTPException, ClientDisconnect):
        application.add_exception_handler(kind, error_response)
    return application
