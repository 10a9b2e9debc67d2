"""Models from transformers and timm, and two of PyTorch's own layers, with inputs of any size."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import transformers
from torch.export import Dim
from torch.export._patches import register_lstm_while_loop_decomposition

Inputs = dict[str, Any]


@dataclass
class Case:
    load: Callable[[], Any]
    inputs: Callable[..., Inputs]  # Of the given sizes.
    example: tuple[int, ...]  # The sizes to export with.
    others: list[tuple[int, ...]]
    timed: tuple[int, ...]

    def varying_axes(self) -> dict[str, list[int]]:
        small, large = (self.inputs(*(size * k for size in self.example)) for k in (1, 2))
        return {
            name: [axis for axis in range(x.ndim) if x.shape[axis] != large[name].shape[axis]]
            for name, x in small.items()
        }

    def export(self, model: Any) -> Any:
        shapes = {name: dict.fromkeys(x, Dim.AUTO) for name, x in self.varying_axes().items()}
        # Without this, PyTorch fixes the length of an LSTM's sequences.
        is_recurrent = any(isinstance(layer, torch.nn.LSTM) for layer in model.modules())
        with register_lstm_while_loop_decomposition() if is_recurrent else contextlib.nullcontext():
            return torch.export.export(model, (), self.inputs(*self.example), dynamic_shapes=shapes)


class Recommender(torch.nn.Module):  # type: ignore[misc]
    """Bags of several features meet a row of numbers, through the products of every pair."""

    def __init__(self, features: int = 8, width: int = 64) -> None:
        super().__init__()
        self.bags = torch.nn.ModuleList(
            torch.nn.EmbeddingBag(20_000, width, mode="sum") for _ in range(features)
        )
        self.bottom = self.layers(13, 256, width)
        self.top = self.layers((features + 1) ** 2 + width, 512, 256, 1)

    @staticmethod
    def layers(*sizes: int) -> Any:
        pairs = zip(sizes, sizes[1:], strict=False)
        parts = [part for pair in pairs for part in (torch.nn.Linear(*pair), torch.nn.ReLU())]
        return torch.nn.Sequential(*parts[:-1])

    def forward(self, numbers: Any, items: Any, offsets: Any) -> Any:
        dense = self.bottom(numbers)
        rows = torch.stack([dense, *(bag(items[i], offsets) for i, bag in enumerate(self.bags))], 1)
        return self.top(
            torch.cat([dense, (rows @ rows.transpose(1, 2)).flatten(1) / 64], 1)
        ).sigmoid()


class Tagger(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(10_000, 128)
        self.lstm = torch.nn.LSTM(128, 256, 2, batch_first=True, bidirectional=True)
        self.head = torch.nn.Linear(512, 17)

    def forward(self, input_ids: Any) -> Any:
        return self.head(self.lstm(self.embedding(input_ids))[0])


def published(kind: str, repository: str, **settings: Any) -> Callable[[], Any]:
    loader = getattr(transformers, kind)
    return lambda: loader.from_pretrained(repository, dtype=torch.float32, **settings).eval()


def ids(batch: int, length: int) -> Any:
    return torch.randint(5, 10_000, (batch, length))


def text(batch: int, length: int) -> Inputs:
    """Each row but the first ends in padding."""
    lengths = (length - torch.arange(batch)).clamp(min=1)
    mask = (torch.arange(length) < lengths[:, None]).long()
    return {"input_ids": ids(batch, length), "attention_mask": mask}


def answer(batch: int, length: int) -> Inputs:
    return {f"decoder_{name}": x for name, x in text(batch, length).items()}


def translation(batch: int, length: int, answered: int) -> Inputs:
    return text(batch, length) | answer(batch, answered)


def speech(batch: int, answered: int) -> Inputs:
    return {"input_features": torch.randn(batch, 80, 3000), **answer(batch, answered)}


def pictures(name: str) -> Callable[..., Inputs]:
    return lambda batch, height=224, width=224: {name: torch.randn(batch, 3, height, width)}


def clicks(batch: int, count: int) -> Inputs:
    offsets = torch.randint(count + 1, (batch,)).sort().values * (torch.arange(batch) > 0)
    return {"numbers": torch.randn(batch, 13), "items": ids(8, count), "offsets": offsets}


def of_text(kind: str, repository: str, **settings: Any) -> Case:
    load = published(kind, repository, **settings)
    return Case(load, text, (2, 8), [(1, 1), (3, 17), (1, 131)], (1, 128))


CASES = {
    "minilm": of_text("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
    "bert": of_text("AutoModel", "google-bert/bert-base-uncased"),
    "roberta": of_text("AutoModel", "FacebookAI/roberta-base"),
    "gpt2": of_text("AutoModelForCausalLM", "openai-community/gpt2", use_cache=False),
    "smollm2": of_text(
        "AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct", use_cache=False
    ),
    "t5": Case(
        published("AutoModelForSeq2SeqLM", "google-t5/t5-small", use_cache=False),
        translation,
        (2, 8, 5),
        [(1, 1, 1), (3, 17, 7), (1, 131, 33)],
        (1, 128, 32),
    ),
    "whisper": Case(
        published("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny", use_cache=False),
        speech,
        (2, 5),
        [(1, 1), (3, 7)],
        (1, 32),
    ),
    "wav2vec2": Case(
        published("AutoModelForCTC", "facebook/wav2vec2-base-960h"),
        lambda batch, length: {"input_values": torch.randn(batch, length)},
        (2, 8000),
        [(1, 4001), (3, 16_001)],
        (1, 48_000),
    ),
    "vit": Case(
        published("AutoModelForImageClassification", "google/vit-base-patch16-224"),
        pictures("pixel_values"),
        (2,),
        [(1,), (3,)],
        (1,),
    ),
    "dinov2": Case(
        published("AutoModel", "facebook/dinov2-small"),
        pictures("pixel_values"),
        (2, 224, 252),
        [(1, 224, 224), (3, 99, 155)],
        (1, 224, 224),
    ),
    "detr": Case(
        published("AutoModelForObjectDetection", "facebook/detr-resnet-50"),
        pictures("pixel_values"),
        (2, 224, 256),
        [(1, 201, 333), (3, 129, 97)],
        (1, 320, 416),
    ),
    "resnet": Case(
        lambda: timm.create_model("resnet50.a1_in1k", pretrained=True).eval(),
        pictures("x"),
        (2, 224, 256),
        [(1, 224, 224), (3, 97, 131)],
        (1, 224, 224),
    ),
    "recommender": Case(
        lambda: Recommender().eval(), clicks, (4, 30), [(1, 1), (7, 3), (33, 501)], (256, 2560)
    ),
    "lstm": Case(
        lambda: Tagger().eval(),
        lambda batch, length: {"input_ids": ids(batch, length)},
        (2, 8),
        [(1, 1), (3, 17), (1, 131)],
        (1, 128),
    ),
}
