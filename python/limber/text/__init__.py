"""Text generation with language models. It needs the extra limber-vm[text]."""

try:
    from limber.text.llm import LLM
except ModuleNotFoundError as error:
    raise ImportError(f"{error}; install it with: pip install 'limber-vm[text]'") from error
from limber.text.requests import CompletionOutput, Logprob, RequestOutput, SamplingParams

__all__ = ["LLM", "CompletionOutput", "Logprob", "RequestOutput", "SamplingParams"]
