"""The bodies of requests. A null stands for the default, and unknown fields are ignored."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictInt, model_validator

from limber._errors import InvalidArgumentError
from limber.text.requests import SamplingParams
from limber.text.tools import call_schema

Stop = Annotated[str, Field(max_length=256)]


class Function(BaseModel, extra="allow"):
    name: str


class Tool(BaseModel):
    type: Literal["function"] = "function"
    function: Function


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Schema(BaseModel):
    definition: dict[str, Any] = Field({}, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: Schema = Schema.model_validate({})

    def required_schema(self) -> dict[str, Any] | None:
        return {"json_object": {"type": "object"}, "json_schema": self.json_schema.definition}.get(
            self.type
        )


class Body(BaseModel):
    """What both kinds of request have."""

    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    response_format: ResponseFormat = ResponseFormat(type="text")
    # The rest are fields of SamplingParams.
    n: int = Field(1, ge=1, le=128)
    temperature: float = 1
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0
    repetition_penalty: float = 1
    presence_penalty: float = 0
    frequency_penalty: float = 0
    logit_bias: dict[int, float] = {}
    seed: int | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=32)] = []
    stop_token_ids: list[int] = []
    ignore_eos: bool = False

    @model_validator(mode="before")
    @classmethod
    def without_nulls(cls, given: Any) -> Any:
        return (
            {name: value for name, value in given.items() if value is not None}
            if isinstance(given, dict)
            else given
        )

    def _params(self, **more: Any) -> SamplingParams:
        shared = Body.model_fields.keys() - {"stream", "stream_options", "response_format"}
        given: dict[str, Any] = {"json_schema": self.response_format.required_schema()}
        return SamplingParams(**given | self.model_dump(include=shared) | more)


class CompletionBody(Body):
    prompt: str | list[str] | list[StrictInt] | list[list[StrictInt]]
    max_tokens: int = 16
    logprobs: int | None = None
    echo: Literal[False] = False
    suffix: Literal[""] = ""

    def prompts(self) -> list[Any]:
        is_list = (
            isinstance(self.prompt, list) and self.prompt and not isinstance(self.prompt[0], int)
        )
        each: list[Any] = [*self.prompt] if is_list else [self.prompt]
        return [
            prompt if isinstance(prompt, str) else {"prompt_token_ids": prompt} for prompt in each
        ]

    def params(self) -> SamplingParams:
        return self._params(max_tokens=self.max_tokens, logprobs=self.logprobs)


class ChatBody(Body):
    messages: list[dict[str, Any]]
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    logprobs: bool = False
    top_logprobs: int = 0
    tools: list[Tool] = []
    tool_choice: Literal["none", "auto", "required"] | Tool = "auto"
    chat_template_kwargs: dict[str, Any] = {}

    def offered_tools(self) -> list[dict[str, Any]]:
        choice = self.tool_choice
        name = choice.function.name if isinstance(choice, Tool) else None
        return [
            tool.model_dump()
            for tool in self.tools
            if choice != "none" and name in (None, tool.function.name)
        ]

    def params(self) -> SamplingParams:
        limit = (
            self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens
        )
        params = self._params(
            max_tokens=limit, logprobs=self.top_logprobs if self.logprobs else None
        )
        if self.tool_choice not in ("none", "auto"):
            if not self.offered_tools():
                raise InvalidArgumentError(
                    "tool_choice asks for a tool that is not among the tools"
                )
            params.json_schema = call_schema(self.offered_tools())
        return params
