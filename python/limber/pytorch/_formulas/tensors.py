"""Views, scatters, order statistics and counts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from limber.pytorch._formulas import Table

aten = torch.ops.aten
FORMULAS = Table()


def storage_positions(x: Tensor, size: Sequence[int], stride: Sequence[int], start: Any) -> Any:
    """The elements of `x` in the order of its memory, and where a strided view of it has them."""
    order = sorted(range(x.ndim), key=lambda axis: -x.stride(axis))
    in_memory = x.permute(order)
    if not in_memory.is_contiguous():
        raise NotImplementedError("the tensor has gaps in its memory")
    positions = torch.full([], 0 if start is None else start - x.storage_offset())
    for count, step in zip(size, stride, strict=True):
        positions = positions.unsqueeze(-1) + torch.arange(count) * step
    return in_memory.reshape(-1), positions, order


@FORMULAS.of(aten.as_strided, torch.ops.prims.as_strided)
def as_strided(x: Tensor, size: list[int], stride: list[int], storage_offset: Any = None) -> Tensor:
    elements, positions, _ = storage_positions(x, size, stride, storage_offset)
    return elements.index_select(0, positions.reshape(-1)).reshape(size)


@FORMULAS.of(aten.as_strided_scatter, torch.ops.prims.as_strided_scatter)
def as_strided_scatter(
    x: Tensor, source: Tensor, size: list[int], stride: list[int], storage_offset: Any = None
) -> Tensor:
    elements, positions, order = storage_positions(x, size, stride, storage_offset)
    written = elements.scatter(0, positions.reshape(-1), source.reshape(-1))
    return written.reshape([x.shape[axis] for axis in order]).movedim([*range(x.ndim)], order)


@FORMULAS.of(aten.diagonal_scatter)
def diagonal_scatter(x: Tensor, source: Tensor, *args: int, **kwargs: int) -> Tensor:
    positions = torch.arange(x.numel()).reshape(x.shape).diagonal(*args, **kwargs)
    return x.reshape(-1).scatter(0, positions.reshape(-1), source.reshape(-1)).reshape(x.shape)


@FORMULAS.of(aten.masked_select)
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return x.reshape(-1)[mask.reshape(-1)]


@FORMULAS.of(aten.masked_scatter)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    chosen = mask.reshape(-1)
    positions = torch.where(chosen, chosen.cumsum(0), 0)
    sources = torch.cat([source.new_zeros(1), source.reshape(-1)])
    return torch.where(mask, sources.index_select(0, positions).reshape(x.shape), x)


@FORMULAS.of(aten.put)
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    written = x.reshape(-1).index_put([index.reshape(-1)], source.reshape(-1), accumulate)
    return written.reshape(x.shape)


@FORMULAS.of(aten.index_reduce)
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, *args: Any, **kwargs: Any
) -> Tensor:
    along = [-1 if axis == dim % source.ndim else 1 for axis in range(source.ndim)]
    return x.scatter_reduce(dim, index.reshape(along).expand(source.shape), source, *args, **kwargs)


@FORMULAS.of(aten.nonzero_static)
def nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    found = x.nonzero()
    filled = torch.cat([found, found.new_full([size, x.ndim], fill_value)])
    return filled.index_select(0, torch.arange(size))


@FORMULAS.of(aten.max_pool2d_with_indices_backward)
def max_pool_backward(gradient: Tensor, x: Tensor, *args: Any) -> Tensor:
    zeros = torch.zeros_like(x).flatten(-2)
    return zeros.scatter_add(-1, args[-1].flatten(-2), gradient.flatten(-2)).reshape(x.shape)


@FORMULAS.of(aten.max_unpool2d, aten.max_unpool3d)
def max_unpool(x: Tensor, indices: Tensor, size: list[int], *unused: Any) -> Tensor:
    planes = x.shape[: -len(size)]
    zeros = x.new_zeros([*planes, math.prod(size)])
    written = zeros.scatter(-1, indices.flatten(len(planes)), x.flatten(len(planes)))
    return written.reshape([*planes, *size])


def ranked(x: Tensor, dim: int, keepdim: bool, rank: Tensor) -> tuple[Tensor, Tensor]:
    """The elements that sorting would put at `rank`, and where they are."""
    values, order = (part.gather(dim, rank) for part in x.sort(dim=dim, stable=True))
    return (values, order) if keepdim else (values.squeeze(dim), order.squeeze(dim))


def count_along(mask: Tensor, dim: int) -> Tensor:
    return mask.sum(dim, keepdim=True)


@FORMULAS.of(aten.kthvalue)
def kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return ranked(x, dim, keepdim, torch.full_like(count_along(x.isnan(), dim), k - 1))


@FORMULAS.of(aten.nanmedian.dim)
def nanmedian(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return ranked(x, dim, keepdim, (count_along(~x.isnan(), dim) - 1).clamp(min=0) // 2)


@FORMULAS.of(aten.median.dim)
def median(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    numbers, others = count_along(~x.isnan(), dim), count_along(x.isnan(), dim)
    return ranked(x, dim, keepdim, torch.where(others > 0, numbers, (numbers - 1) // 2))


FORMULAS[aten.median.default] = lambda x: median(x.reshape(-1), 0)[0]
FORMULAS[aten.nanmedian.default] = lambda x: nanmedian(x.reshape(-1), 0)[0]


@FORMULAS.of(aten.bincount)
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    torch._assert_async((x >= 0).all(), "bincount takes no negative numbers")
    count = torch.cat([x + 1, x.new_full([1], minlength)]).max().item()
    torch._check(count >= 0)
    terms = torch.ones_like(x, dtype=torch.int64) if weights is None else weights
    return terms.new_zeros([count]).scatter_add(0, x.long(), terms)


@FORMULAS.of(aten.histc)
def histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    x = x.reshape(-1)
    low, high = (x.min(), x.max()) if min == max and x.numel() else map(x.new_tensor, (min, max))
    margin = (low == high).to(x.dtype)
    low, high = low - margin, high + margin
    places = ((x - low) * bins / (high - low)).long().clamp(0, bins - 1)
    return x.new_zeros([bins]).scatter_add(0, places, ((x >= low) & (x <= high)).to(x.dtype))


@FORMULAS.of(aten._cdist_forward)
def cdist(first: Tensor, second: Tensor, p: float, compute_mode: Any) -> Tensor:
    return torch.linalg.vector_norm(first.unsqueeze(-2) - second.unsqueeze(-3), p, -1)


@FORMULAS.of(aten.linspace)
def linspace(start: Any, end: Any, steps: int, *, dtype: Any = None, **unused: Any) -> Tensor:
    """Each half is counted from its own end."""
    dtype = dtype or torch.get_default_dtype()
    start, end = (torch.as_tensor(x, dtype=torch.float64).to(dtype).double() for x in (start, end))
    places = torch.arange(steps)
    step = (end - start) / torch.sym_max(steps - 1, 1)
    is_early = (places < steps // 2) | (places == 0)
    return torch.where(is_early, start + step * places, end - step * (steps - 1 - places)).to(dtype)


@FORMULAS.of(aten.logspace)
def logspace(
    start: Any, end: Any, steps: int, base: float = 10, *, dtype: Any = None, **unused: Any
) -> Tensor:
    dtype = dtype or torch.get_default_dtype()
    start, end = (torch.as_tensor(x, dtype=torch.float64).to(dtype) for x in (start, end))
    return torch.pow(base, linspace(start, end, steps, dtype=torch.float64)).to(dtype)


@FORMULAS.of(aten.randint, aten.randint_like)
def randint(*args: Any, dtype: Any = None, **unused: Any) -> Tensor:
    is_like = isinstance(args[0], Tensor)
    size, bounds = (args[0].shape, args[1:]) if is_like else (args[-1], args[:-1])
    low, high = [0, *bounds][-2:]
    draws = (torch.rand(size, dtype=torch.float64) * (high - low)).long() + low
    return draws.to(dtype or (args[0].dtype if is_like else torch.int64))


FORMULAS[torch.ops.prims.normal] = lambda size, *, mean, std, **_: torch.randn(size) * std + mean
FORMULAS[torch.ops.prims.uniform] = lambda size, *, low, high, **_: (
    torch.rand(size) * (high - low) + low
)


@FORMULAS.of(aten.multinomial)
def multinomial(weights: Tensor, count: int, replacement: bool = False) -> Tensor:
    """Of several exponential clocks, each rings first with a chance in proportion to its rate."""
    rates = weights.unsqueeze(-2).expand(*weights.shape[:-1], count, -1) if replacement else weights
    scores = rates / -torch.rand(rates.shape, dtype=torch.float64).log()
    return scores.argmax(-1) if replacement else scores.topk(count).indices


@FORMULAS.of(aten.roll)
def roll(x: Tensor, shifts: list[int], dims: Sequence[int] = ()) -> Tensor:
    if not dims:
        return roll(x.reshape(-1), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[dim]
        x = x.index_select(dim, (torch.arange(size) - shift) % torch.sym_max(size, 1))
    return x


def scanned(parts: Any, dim: int, combine: Callable[[Any, Any], Any]) -> Any:
    """Each step combines every element with the one that lies twice as far back as before."""
    count = int(parts[0].shape[dim]) if parts[0].ndim else 1
    for step in range(max(count - 1, 0).bit_length()):
        reach = 1 << step
        combined = combine(*([x.narrow(dim, i, count - reach) for x in parts] for i in (0, reach)))
        parts = [
            torch.cat([x.narrow(dim, 0, reach), y], dim)
            for x, y in zip(parts, combined, strict=True)
        ]
    return parts


def running_extreme(x: Tensor, dim: int, is_better: Callable[[Tensor, Tensor], Tensor]) -> Any:
    def choose(early: Any, late: Any) -> Any:
        is_late = is_better(late[0], early[0]) | late[0].isnan()
        return [torch.where(is_late, *pair) for pair in zip(late, early, strict=True)]

    return scanned([x, torch.ones_like(x, dtype=torch.int64).cumsum(dim) - 1], dim, choose)


FORMULAS[aten.cummax] = lambda x, dim: running_extreme(x, dim, torch.ge)
FORMULAS[aten.cummin] = lambda x, dim: running_extreme(x, dim, torch.le)
FORMULAS[aten.logcumsumexp] = lambda x, dim: scanned([x], dim, lambda a, b: [a[0].logaddexp(b[0])])


@FORMULAS.of(aten._pdist_forward)
def pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)
