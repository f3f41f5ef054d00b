"""A probe that describes each value that the host marked with `_probe_(number, value)`."""

from __future__ import annotations

import builtins
import collections
import contextlib
import hashlib
import math
import sys
import types
from typing import Any, Callable

from . import ranks
from .program import Note

# A place in a loop is described on its first visits only; later ones just go into its digest.
DESCRIBED_VISITS = 4
DIGESTED_VISITS = 200
LISTED_ELEMENTS = 128


def probe(execute: Callable[[], None], note: Note, look: Callable[[Any], dict[str, Any]] | None = None) -> None:
    visits: collections.Counter[int] = collections.Counter()
    digests: dict[int, Any] = collections.defaultdict(hashlib.sha1)
    latest: dict[int, str] = {}
    went_nan = set()

    def record(place: int, value: Any) -> Any:
        visits[place] += 1
        if visits[place] <= DIGESTED_VISITS:
            with contextlib.suppress(Exception):  # Fake, sparse and subclassed tensors refuse all sorts of things.
                facts = (look or describe)(value)
                latest[place] = facts.get("digest", "")
                digests[place].update(latest[place].encode())
                if facts.get("nan"):
                    went_nan.add(place)
                if visits[place] <= DESCRIBED_VISITS:
                    note(place=place, value=facts)  # At once, since the program may be about to crash.
        return value

    def sum_up() -> None:
        for place, number in visits.items():
            whole = digests[place].hexdigest()
            last = latest.get(place, "") if number <= DIGESTED_VISITS else whole
            note(place=place, visits=number, digest=whole, last=last, nan=place in went_nan)

    builtins._probe_ = record  # type: ignore[attr-defined]
    try:
        with ranks.each_ending_with(sum_up):
            execute()
    finally:
        sum_up()


def describe(value: Any, depth: int = 0) -> dict[str, Any]:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return describe_tensor(value, torch)
    if torch and isinstance(value, torch.nn.Module):
        return {"kind": "module", "type": type(value).__name__, "own": type(value).__module__ == "__main__"}
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return {**describe(value.tolist(), depth), "numpy": True}
    if value is None or type(value) in (bool, int, float, complex, str) or (torch and type(value) is torch.dtype):
        text = repr(value)
        nan = isinstance(value, float) and not math.isfinite(value)
        kind = {str: "text", bool: "number", int: "number", float: "number", complex: "number"}.get(
            type(value), "constant"
        )
        return {"kind": kind, "text": text[:200], "digest": digest(text), "nan": nan}
    if isinstance(value, (list, tuple, dict)) and depth < 4:
        members = list(value.values() if isinstance(value, dict) else value)
        items = [describe(member, depth + 1) for member in members[:LISTED_ELEMENTS]]
        facts = {
            "kind": next(kind.__name__ for kind in (dict, list, tuple) if isinstance(value, kind)),
            "length": len(members),
            "items": items[:16],
            "digest": digest(str([item.get("digest") for item in items])),
            "nan": any(item.get("nan") for item in items),
            "tensors": any(item["kind"] == "tensor" or item.get("tensors") for item in items),
        }
        if len(members) <= LISTED_ELEMENTS and all("text" in item for item in items) and not facts["tensors"]:
            facts["text"] = repr(list(value) if isinstance(value, tuple) and type(value) is not tuple else value)[:2000]
        return facts
    if isinstance(value, (types.FunctionType, types.MethodType)):
        return {"kind": "function", "own": getattr(value, "__module__", None) == "__main__"}
    return {"kind": "object", "type": type(value).__name__}


def describe_tensor(tensor: Any, torch: Any) -> dict[str, Any]:
    facts = {
        "kind": "tensor",
        "plain": type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_quantized,
        "shape": [int(size) for size in tensor.shape],
        "dtype": str(tensor.dtype),
        "device": tensor.device.type,
        "requires_grad": tensor.requires_grad,
        "leaf": tensor.is_leaf,
    }
    with contextlib.suppress(Exception):
        facts["strides"] = None if tensor.is_contiguous() else list(tensor.stride())
    with contextlib.suppress(Exception):
        # An operator on a DTensor may need a collective, which the other ranks would not join.
        data = getattr(tensor, "_local_tensor", tensor).detach().cpu()
        flat = data.reshape(-1)
        if flat.numel() <= LISTED_ELEMENTS:
            facts["text"] = repr(data.tolist())
        if "bfloat" in facts["dtype"] or "float8" in facts["dtype"] or "float16" in facts["dtype"]:
            flat = flat.float()
        facts["nan"] = bool(flat.is_floating_point() and not torch.isfinite(flat).all())
        content = flat.numpy().tobytes() if "numpy" in sys.modules else repr(flat[:4096].tolist()).encode()
        facts["digest"] = digest(f"{facts['dtype']}{facts['shape']}") + hashlib.sha1(content).hexdigest()[:12]
    return facts


def digest(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace")).hexdigest()[:12]
