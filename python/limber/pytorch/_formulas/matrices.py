"""Determinants, inverses and solutions, from the factorisations that have converters."""

from typing import Any

import torch
from torch import Tensor, linalg

from limber.pytorch._formulas import Table

aten = torch.ops.aten
FORMULAS = Table()


def signed_pivots(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Numbers whose product is the determinant, and the LU factorisation."""
    factors, pivots, _ = linalg.lu_factor_ex(a)
    diagonal = factors.diagonal(0, -2, -1)
    is_kept = pivots == torch.arange(1, a.shape[-1] + 1)
    return torch.where(is_kept, diagonal, -diagonal), factors, pivots


@FORMULAS.of(aten._linalg_det)
def det(a: Tensor) -> tuple[Tensor, ...]:
    terms, *factorisation = signed_pivots(a)
    return terms.prod(-1), *factorisation


@FORMULAS.of(aten._linalg_slogdet)
def slogdet(a: Tensor) -> tuple[Tensor, ...]:
    terms, *factorisation = signed_pivots(a)
    return terms.sign().prod(-1), terms.abs().log().sum(-1), *factorisation


@FORMULAS.of(aten.linalg_lu)
def lu(a: Tensor, *, pivot: bool = True) -> Any:
    return tuple(torch.lu_unpack(*linalg.lu_factor_ex(a, pivot=pivot)[:2]))


@FORMULAS.of(aten.linalg_lu_solve)
def lu_solve(
    factors: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    if not left:
        return lu_solve(factors, pivots, b.mT, adjoint=not adjoint).mT
    order, lower, upper = torch.lu_unpack(factors, pivots)
    solve = linalg.solve_triangular
    if adjoint:
        return order @ solve(lower.mT, solve(upper.mT, b, upper=False), upper=True)
    return solve(upper, solve(lower, order.mT @ b, upper=False), upper=True)


@FORMULAS.of(aten._linalg_solve_ex)
def solve(a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    factors, pivots, status = linalg.lu_factor_ex(a, check_errors=check_errors)
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    x = lu_solve(factors, pivots, b.unsqueeze(-1) if is_vector else b, left=left)
    return x.squeeze(-1) if is_vector else x, factors, pivots, status


def identity_like(a: Tensor) -> Tensor:
    return torch.eye(a.shape[-1], dtype=a.dtype).expand(a.shape)


@FORMULAS.of(aten.linalg_inv_ex)
def inverse(a: Tensor, *, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    factors, pivots, status = linalg.lu_factor_ex(a, check_errors=check_errors)
    return lu_solve(factors, pivots, identity_like(a)), status


@FORMULAS.of(aten.cholesky_solve)
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mT if upper else factor
    return linalg.solve_triangular(
        lower.mT, linalg.solve_triangular(lower, b, upper=False), upper=True
    )


@FORMULAS.of(aten.cholesky_inverse)
def cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    return cholesky_solve(identity_like(factor), factor, upper)


def whole_q(factors: Tensor, scales: Tensor) -> Tensor:
    rows, columns = factors.shape[-2:]
    return linalg.householder_product(aten.constant_pad_nd(factors, [0, rows - columns]), scales)


@FORMULAS.of(aten.linalg_qr)
def qr(a: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    factors, scales = torch.geqrf(a)
    if mode == "complete":
        return whole_q(factors, scales), factors.triu()
    count = scales.shape[-1]
    q = a.new_zeros(0) if mode == "r" else linalg.householder_product(factors[..., :count], scales)
    return q, factors[..., :count, :].triu()


@FORMULAS.of(aten.ormqr)
def ormqr(
    factors: Tensor, scales: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    q = whole_q(factors, scales).mT if transpose else whole_q(factors, scales)
    return q @ other if left else other @ q


@FORMULAS.of(aten.triangular_solve)
def triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    matrix, is_upper = (a.mT, not upper) if transpose else (a, upper)
    x = linalg.solve_triangular(matrix, b, upper=is_upper, unitriangular=unitriangular)
    return x, a.expand(*x.shape[:-2], -1, -1)


@FORMULAS.of(aten.bilinear)
def bilinear(first: Tensor, second: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    pairs = (first.unsqueeze(-1) * second.unsqueeze(-2)).flatten(-2)
    return torch.nn.functional.linear(pairs, weight.flatten(1), bias)


FORMULAS[aten.addbmm] = lambda x, a, b, **factors: torch.addmm(
    x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors
)
