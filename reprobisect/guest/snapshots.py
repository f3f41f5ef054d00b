"""Values as they are now, to be put back in place later. Identity, strides and shared storage all survive that."""

from __future__ import annotations

import contextlib
import inspect
import types
import weakref
from typing import Any, Iterable, Iterator

import torch

from .excerpt.source import is_foreign

_LAST_COPIES: Any = weakref.WeakValueDictionary()
"""By address. Weights seldom change, so one copy of them serves every snapshot."""


def is_plain(tensor: Any) -> bool:
    is_dense = tensor.layout == torch.strided and not tensor.is_quantized and not tensor.is_nested
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and is_dense and not tensor.is_meta


def _bytes_of(tensor: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def _layout_of(tensor: Any) -> Any:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


class Saved:
    """One tensor. Two that were saved with the same content share `content`."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self._alias = tensor, tensor.data
        self._gradient = tensor.grad if tensor.is_leaf else None
        now = _bytes_of(tensor)
        self.address = now.data_ptr()
        self.content = _LAST_COPIES.get(self.address)
        if self.content is None or not torch.equal(self.content, now):
            self.content = _LAST_COPIES[self.address] = now.clone()

    def restore(self) -> None:
        if _layout_of(self.tensor) != _layout_of(self._alias):
            self.tensor.data = self._alias
        _bytes_of(self._alias)[: len(self.content)] = self.content
        if self.tensor.is_leaf:
            self.tensor.grad = self._gradient

    def value(self) -> Any:
        alias = self._alias
        value = alias.new_empty(0).set_(
            self.content.untyped_storage(), alias.storage_offset(), alias.shape, alias.stride()
        )
        value = value.conj() if alias.is_conj() else value
        return value.requires_grad_(self.tensor.requires_grad)

    def is_like(self, other: Saved) -> bool:
        return self.content is other.content and _layout_of(self._alias) == _layout_of(other._alias)


class Snapshot:
    def __init__(self, tensors: Iterable[Saved], containers: Iterable[Any] = ()) -> None:
        self.tensors = list(tensors)
        self._containers = [(container, container.copy()) for container in containers]

    @classmethod
    def of(cls, value: Any) -> Snapshot:
        """With all that it holds: a module's weights and attributes, a function's globals, a cache's lists."""
        parts = list(reachable(value))
        tensors = (Saved(part) for part in parts if isinstance(part, torch.Tensor) and is_plain(part))
        return cls(tensors, (part for part in parts if type(part).__name__ in ("list", "dict", "OrderedDict")))

    def restore(self) -> None:
        for container, content in self._containers:
            # A container that is left alone keeps the compiler's guards on it valid.
            if list(map(id, _items(container))) != list(map(id, _items(content))):
                container.clear()
                (container.update if isinstance(container, dict) else container.extend)(content)
        # Of two that share storage, the first was saved earlier.
        for saved in reversed(self.tensors):
            saved.restore()


def reachable(root: Any) -> Iterator[Any]:
    seen, pending = {}, [root]
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            yield value
            pending += reversed(_held_by(value))


def _items(container: Any) -> list[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def _held_by(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple, dict)):
        return _items(value)
    if isinstance(value, torch.Tensor):
        return [value.grad] if value.is_leaf else []
    if inspect.ismethod(value):
        return [value.__self__, value.__func__]
    if inspect.isfunction(value):
        with contextlib.suppress(ValueError):  # A variable of its closure is not set yet.
            outer = inspect.getclosurevars(value)
            return [*outer.nonlocals.values(), *outer.globals.values()] if is_foreign(value) else []
    has_state = isinstance(value, (torch.nn.Module, torch.optim.Optimizer, types.SimpleNamespace))
    if has_state or (hasattr(value, "__dict__") and not inspect.isclass(value) and is_foreign(type(value))):
        return [vars(value)]
    return []
