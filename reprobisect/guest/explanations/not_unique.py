"""The vectors of a decomposition are only defined up to their signs or phases, and the operator may choose any."""

from __future__ import annotations

from typing import Any

import torch

from ..operators import Call, Sight
from . import is_one_of

EXPERIMENT = "Each result rebuilds its input, and only elements that depend on those signs differ."
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/generated/torch.linalg.eigh.html"
CHANGES = [{"compared": "with_fixed_signs({x}, dim=-2)"}, {"compared": "with_fixed_signs({x}, dim=-1)"}]
CHOICES = 2
covers = is_one_of


def with_fixed_signs(vectors: Any, dim: int) -> Any:
    vectors = torch.as_tensor(vectors).movedim(dim, -1)
    weights = torch.arange(2, vectors.shape[-1] + 2, device=vectors.device).sqrt().cos()
    return (vectors * (vectors * weights).sum(-1, keepdim=True).sgn().conj()).movedim(-1, dim)


def _sides(call: Call) -> tuple[Any, Any]:
    """Two matrices that are equal if the result is right."""
    matrix = call.before
    if call.name == "linalg_svd":
        left, values, right = call.result
        return left[..., : values.shape[-1]] * values.unsqueeze(-2) @ right[..., : values.shape[-1], :], matrix
    if call.name == "linalg_qr":
        return call.result[0] @ call.result[1].triu(), matrix
    values, vectors = call.result
    if call.name == "linalg_eigh":
        half = matrix.tril() if call.given["UPLO"].upper() == "L" else matrix.triu().mH
        matrix = half + half.tril(-1).mH
    return vectors * values.unsqueeze(-2), matrix.to(vectors.dtype) @ vectors


def watch(call: Call) -> Sight | None:
    if call.name not in ("linalg_eigh", "linalg_eig", "linalg_svd", "linalg_qr"):
        return None
    if not all(part is not None and part.numel() for part in call.result):  # It was asked for the values alone.
        return None
    rebuilt, matrix = _sides(call)
    vectors = call.result[1 if "eig" in call.name else 0]
    margin = torch.finfo(vectors.dtype).eps ** 0.5
    has_unit_vectors = ((vectors.norm(dim=-2) - 1).abs() <= margin).all()
    return Sight(bool(has_unit_vectors and (rebuilt - matrix).norm() <= margin * call.before.norm()))


def vary(call: Call, choice: int) -> None:
    for part in call.result if choice else ():
        if part.dim() == call.before.dim():
            part.neg_()
