"""Layers that PyTorch runs as one operator."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from limber.pytorch._formulas import Table

aten = torch.ops.aten
FORMULAS = Table()


def hidden_keys(mask: Tensor | None, kind: int | None) -> Tensor | None:
    """A mask of kind 1 has a row for each sequence. The others broadcast against the scores."""
    return None if mask is None else mask.bool()[:, None, None] if kind == 1 else mask.bool()


def projected_heads(inputs: list[Tensor], heads: int, weight: Tensor, bias: Tensor) -> list[Tensor]:
    parts = zip(inputs, weight.chunk(3), bias.chunk(3), strict=True)
    return [functional.linear(*part).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts]


@FORMULAS.of(aten._native_multi_head_attention)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    last_weight: Tensor,
    last_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    query, key, value = projected_heads([query, key, value], heads, weight, bias)
    hidden = hidden_keys(mask, mask_type)
    scores = query @ key.mT / math.sqrt(width // heads)
    weights = (scores if hidden is None else scores.masked_fill(hidden, -math.inf)).softmax(-1)
    result = functional.linear((weights @ value).transpose(1, 2).flatten(2), last_weight, last_bias)
    shown = weights.mean(1) if average_attn_weights else weights
    return result, shown if need_weights else result.new_zeros(0)


@FORMULAS.of(aten._transformer_encoder_layer_fwd)
def encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    last_weight: Tensor,
    last_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    *rest: Any,
) -> Tensor:
    norms, layers, (mask, mask_type) = rest[:4], rest[4:8], (*rest[8:], None, None)[:2]

    def attend(y: Tensor) -> Tensor:
        projections = weight, bias, last_weight, last_bias
        return attention(y, y, y, width, heads, *projections, mask, False, False, mask_type)[0]

    def feed_forward(y: Tensor) -> Tensor:
        activate = functional.gelu if use_gelu else functional.relu
        return functional.linear(activate(functional.linear(y, *layers[:2])), *layers[2:])

    for step, norm in (attend, norms[:2]), (feed_forward, norms[2:]):
        if norm_first:
            x = x + step(functional.layer_norm(x, [width], *norm, eps))
        else:
            x = functional.layer_norm(x + step(x), [width], *norm, eps)
    return x


@FORMULAS.of(aten.stft.default)
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    window = x.new_ones(win_length or n_fft) if window is None else window
    is_complex = x.is_complex() or window.is_complex()
    before = (n_fft - window.shape[0]) // 2
    if align_to_window:
        x = functional.pad(x, [before, before])
    window = functional.pad(window, [before, n_fft - window.shape[0] - before])
    frames = x.unfold(-1, n_fft, hop_length or n_fft // 4) * window
    transform = torch.fft.fft if is_complex or onesided is False else torch.fft.rfft
    spectrum = transform(frames, norm="ortho" if normalized else None).transpose(-1, -2)
    return (
        spectrum
        if return_complex or (is_complex and return_complex is None)
        else torch.view_as_real(spectrum)
    )
