"""Exports models of the transformers library to ONNX, with dynamic axes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers

Axes = dict[int, str]
TOKENS: Axes = {0: "batch", 1: "length"}


@dataclass
class Part:
    """A function of a model, with an example and the dynamic axes of each of its inputs."""

    model: Any
    function: Callable[..., Any]
    inputs: dict[str, tuple[Any, Axes]]
    outputs: list[str] = field(default_factory=lambda: ["logits"])


def load(kind: str, repository: str) -> Any:
    return getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32).eval()


def tokens(length: int = 7) -> Any:
    return torch.ones(2, length, dtype=torch.int64)


def encoder(repository: str) -> Part:
    model = load("AutoModel", repository)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    return Part(
        model,
        lambda *given: model(**dict(zip(names, given, strict=True))).to_tuple(),
        {name: (tokens(), TOKENS) for name in names},
        ["last_hidden_state", "pooler_output"],
    )


def decoder(repository: str) -> Part:
    model = load("AutoModelForCausalLM", repository)
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    shape = (2, heads, 5, config.hidden_size // config.num_attention_heads)
    names = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]

    def step(ids: Any, mask: Any, positions: Any, *past: Any) -> list[Any]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return [result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))]

    inputs = {
        "input_ids": (tokens(), TOKENS),
        "attention_mask": (tokens(12), {0: "batch", 1: "past + length"}),
        "position_ids": (tokens(), TOKENS),
    }
    inputs |= {f"past.{name}": (torch.zeros(shape), {0: "batch", 2: "past"}) for name in names}
    return Part(model, step, inputs, ["logits", *(f"present.{name}" for name in names)])


def text_encoder(repository: str) -> Part:
    model = load("AutoModelForSeq2SeqLM", repository).get_encoder()
    inputs = {name: (tokens(), TOKENS) for name in ("input_ids", "attention_mask")}
    return Part(model, lambda ids, mask: model(ids, mask)[0], inputs, ["encoded"])


def speech_encoder(repository: str) -> Part:
    model = load("AutoModelForSpeechSeq2Seq", repository).get_encoder()
    features = torch.zeros(2, model.config.num_mel_bins, 2 * model.config.max_source_positions)
    return Part(model, lambda x: model(x)[0], {"features": (features, {0: "batch"})}, ["encoded"])


def decoder_of(model: Any) -> Part:
    def step(ids: Any, encoded: Any) -> Any:
        # Without a mask, the library looks for packed sequences in a way that cannot be exported.
        given = {"decoder_input_ids": ids, "decoder_attention_mask": torch.ones_like(ids)}
        return model(**given, encoder_outputs=(encoded,), use_cache=False).logits

    encoded = torch.zeros(2, 9, model.config.d_model), {0: "batch", 1: "encoded_length"}
    return Part(model, step, {"input_ids": (tokens(), TOKENS), "encoded": encoded})


def text_decoder(repository: str) -> Part:
    return decoder_of(load("AutoModelForSeq2SeqLM", repository))


def speech_decoder(repository: str) -> Part:
    return decoder_of(load("AutoModelForSpeechSeq2Seq", repository))


def classifier(repository: str) -> Part:
    model = load("AutoModelForImageClassification", repository)
    # A table of positions fixes the size of the image.
    axes = {0: "batch"} | ({} if hasattr(model.config, "patch_size") else {2: "height", 3: "width"})
    return Part(model, lambda x: model(x).logits, {"pixels": (torch.zeros(2, 3, 224, 224), axes)})


def untrained_classifier(architecture: str) -> Part:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, num_labels=1000)
    model = transformers.AutoModelForImageClassification.from_config(config)
    pixels = torch.randn(2, 3, config.image_size, config.image_size)
    # One batch sets the norms' statistics, so that the values stay of an ordinary size.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    model.train()(pixels)
    return Part(model.eval(), lambda x: model(x).logits, {"pixels": (pixels, {0: "batch"})})


def detector(repository: str) -> Part:
    model = load("AutoModelForObjectDetection", repository)
    pixels = torch.zeros(2, 3, 224, 256), {0: "batch", 2: "height", 3: "width"}
    return Part(model, lambda x: model(x).to_tuple()[:2], {"pixels": pixels}, ["logits", "boxes"])


def listener(repository: str) -> Part:
    model = load("AutoModelForCTC", repository)
    return Part(model, lambda x: model(x).logits, {"sound": (torch.zeros(2, 8000), TOKENS)})


PARTS = [
    untrained_classifier,
    detector,
    listener,
    encoder,
    decoder,
    text_encoder,
    speech_encoder,
    text_decoder,
    speech_decoder,
    classifier,
]


class Wrapper(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, part: Part) -> None:
        super().__init__()
        self.model, self.function = part.model, part.function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def export(repository: str, part_name: str, exporter: str, path: Path) -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    part = next(make for make in PARTS if make.__name__ == part_name)(repository)
    examples, axes = zip(*part.inputs.values(), strict=True)
    if exporter == "dynamo":
        options: dict[str, Any] = {"dynamo": True, "dynamic_shapes": (axes,)}
    else:
        options = {"dynamo": False, "dynamic_axes": dict(zip(part.inputs, axes, strict=True))}
    with torch.no_grad():
        torch.onnx.export(
            Wrapper(part).eval(),
            examples,
            path,
            input_names=list(part.inputs),
            output_names=part.outputs,
            opset_version=18,
            **options,
        )
