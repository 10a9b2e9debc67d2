"""Derives the coefficients in vector_math.cc, and prints them with their largest error."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

Array = NDArray[np.float64]


def fit(x: Array, y: Array, weight: Array, above: int, below: int) -> tuple[Array, Array, float]:
    """Minimises the largest weighted error of P(x) / Q(x), with Q(0) = 1, by Lawson's method."""
    scale = np.abs(x).max()
    powers = np.vander(x / scale, max(above, below), increasing=True)
    system = np.hstack([powers[:, :above], -y[:, None] * powers[:, 1:below]])
    emphasis = np.ones_like(x)
    denominator = np.ones_like(x)
    for _ in range(300):
        rows = np.sqrt(emphasis) * weight / denominator
        solution = np.linalg.lstsq(system * rows[:, None], y * rows, rcond=None)[0]
        p = solution[:above] / scale ** np.arange(above)
        q = np.append(1.0, solution[above:]) / scale ** np.arange(below)
        denominator = polyval(x, q)
        error = np.abs(polyval(x, p) / denominator - y) * weight
        emphasis = emphasis * error / (emphasis * error).mean() + 1e-9
    return p, q, float(error.max())


def points(low: float, high: float) -> Array:
    """Chebyshev nodes, none of which is 0."""
    nodes: Array = np.cos((np.arange(2000) + 0.5) * np.pi / 2000)
    return low + (high - low) * (1 + nodes) / 2


def fit_odd(
    function: Callable[[float], float], limit: float, above: int, below: int
) -> tuple[Array, Array, float]:
    """Fits function(x) = x * P(x^2) / Q(x^2) up to `limit`."""
    x = points(0, limit)
    y = np.array([function(value) / value for value in x])
    return fit(x * x, y, 1 / y, above, below)


def fit_erf() -> tuple[Array, Array, float]:
    """The weight gives erf's relative error, with a floor that keeps the far tail in shape."""
    a = points(0, 4.2)
    tail = np.array([math.erfc(value) for value in a])
    root = tail ** (-1 / 8)
    return fit(a, (root - 1) / a, a * 8 / root * np.maximum(tail, 1e-7) / (1 - tail), 9, 1)


def main() -> None:
    r = points(-math.log(2) / 2, math.log(2) / 2)
    f = points(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    a = points(0.01, math.pi / 2)
    fits = {
        "exp(r) = 1 + r * P(r)": fit(r, np.expm1(r) / r, np.abs(r) / np.exp(r), 5, 1),
        "log(1 + f) = f + f^2 * P(f)": fit(
            f, (np.log1p(f) - f) / f**2, np.abs(f**2 / np.log1p(f)), 8, 1
        ),
        "1 / erfc(a) = (1 + a * P(a))^8": fit_erf(),
        "tanh(x) = x * P(x^2) / Q(x^2)": fit_odd(math.tanh, 8.5, 5, 5),
        "sin(a) = a + a^3 * P(a^2)": fit(a * a, (np.sin(a) - a) / a**3, a**3 / np.sin(a), 4, 1),
    }
    for name, (p, q, error) in fits.items():
        print(f"{name}, relative error {error:.1e}")
        for label, coefficients in (("P", p), ("Q", q)):
            print(f"  {label}:", ", ".join(f"{value:.9g}" for value in coefficients))


if __name__ == "__main__":
    main()
