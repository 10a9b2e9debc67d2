"""Elementwise functions that are no operator of Limber's. The long ones work in float64."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from limber.pytorch._formulas import Table

aten, prims = torch.ops.aten, torch.ops.prims
FORMULAS = Table()

# The gamma function's series are asymptotic, so their argument is first raised by this much.
SHIFT = 8
BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}


def in_float64(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The importer converts the result to its operator's dtype."""

    @functools.wraps(formula)
    def widened(*args: Any) -> Tensor:
        return formula(*(x.double() if isinstance(x, Tensor) else x for x in args))

    return widened


FORMULAS[prims.log2] = lambda x: x.log() / math.log(2)
FORMULAS[prims.log10] = lambda x: x.log() / math.log(10)
FORMULAS[prims.exp2] = lambda x: torch.pow(2.0, x)
FORMULAS[prims.erfc] = in_float64(lambda x: 1 - x.erf())
FORMULAS[prims.hypot] = in_float64(
    lambda a, b: torch.where(a.isinf() | b.isinf(), math.inf, (a * a + b * b).sqrt())
)
FORMULAS[prims.fmax] = lambda a, b: torch.where(b.isnan() | (a > b), a, b)
FORMULAS[prims.fmin] = lambda a, b: torch.where(b.isnan() | (a < b), a, b)
FORMULAS[prims.signbit] = lambda x: (x < 0) | (x.double().reciprocal() < 0)
FORMULAS[aten.angle] = lambda x: torch.where(x.isnan(), x, (x < 0) * math.pi)
FORMULAS[aten.ldexp] = in_float64(lambda x, exponent: x * torch.pow(2.0, exponent))


@FORMULAS.of(prims.lgamma)
@in_float64
def lgamma(x: Tensor) -> Tensor:
    positive = torch.where(x < 0.5, 1 - x, x)
    z = positive + SHIFT
    series = sum(b / (k * (k - 1)) / z ** (k - 1) for k, b in BERNOULLI.items())
    raised = (z - 0.5) * z.log() - z + math.log(2 * math.pi) / 2 + series
    value = raised - sum((positive + i).log() for i in range(SHIFT))
    reflected = (math.pi / (math.pi * x.frac()).sin().abs()).log() - value
    return torch.where(x.isinf(), math.inf, torch.where(x < 0.5, reflected, value))


@FORMULAS.of(prims.digamma)
@in_float64
def digamma(x: Tensor) -> Tensor:
    positive = torch.where(x < 0, 1 - x, x)
    z = positive + SHIFT
    raised = z.log() - 0.5 / z - sum(b / k / z**k for k, b in BERNOULLI.items())
    value = raised - sum(1 / (positive + i) for i in range(SHIFT))
    reflected = torch.where(x.frac() == 0, math.nan, value - math.pi / (math.pi * x.frac()).tan())
    return torch.where(x < 0, reflected, value)


@FORMULAS.of(prims.zeta)
@in_float64
def zeta(s: Any, q: Any) -> Tensor:
    """The first terms of the sum, and Euler and Maclaurin's series for the rest."""
    z = q + 2 * SHIFT
    total = sum((q + i) ** -s for i in range(2 * SHIFT)) + z ** (1 - s) / (s - 1) + z**-s / 2
    rising = s
    for k, b in BERNOULLI.items():
        total = total + b / math.factorial(k) * rising * z ** (1 - k - s)
        rising = rising * (s + k - 1) * (s + k)
    is_pole = (s == 1) | ((s > 1) & (q <= 0) & (q % 1 == 0))
    is_undefined = (s < 1) | ((q < 0) & (s % 1 != 0))
    return torch.where(is_pole, math.inf, torch.where(is_undefined, math.nan, total))


@FORMULAS.of(prims.erf_inv)
@in_float64
def erfinv(x: Tensor) -> Tensor:
    """Winitzki's estimate, and two steps of Newton's method."""
    logarithm = torch.log1p(-x * x)
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    y = x.sign() * ((middle * middle - logarithm / 0.147).sqrt() - middle).clamp(min=0).sqrt()
    for _ in range(2):
        y = y - (y.erf() - x) * (y * y).exp() * (math.sqrt(math.pi) / 2)
    return torch.where(x.abs() == 1, x * math.inf, y)


def scaled_bessel(x: Tensor, order: int) -> Tensor:
    """I(x) / exp(|x|). Its integrand is periodic, so the midpoint rule converges very fast. For a
    large x, only a short part of the range counts."""
    size = x.double().abs().unsqueeze(-1)
    span = (10 / size.sqrt()).clamp(max=math.pi)
    angles = (torch.arange(32) + 0.5) / 32 * span
    terms = (-2 * size * (angles / 2).sin() ** 2).exp() * (order * angles).cos() * span / math.pi
    return torch.where(x.isinf(), 0, terms.mean(-1)) * x.sign() ** order


FORMULAS[prims.bessel_i0e] = lambda x: scaled_bessel(x, 0)
FORMULAS[prims.bessel_i1e] = lambda x: scaled_bessel(x, 1)
FORMULAS[prims.bessel_i0] = lambda x: scaled_bessel(x, 0) * x.double().abs().exp()
FORMULAS[prims.bessel_i1] = lambda x: scaled_bessel(x, 1) * x.double().abs().exp()
