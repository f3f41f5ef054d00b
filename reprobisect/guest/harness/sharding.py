"""Holding each operator on DTensors against the same operator on the whole tensors."""

from .basics import _Any, _tell


def _like_plain_tensors() -> _Any:
    """Every rank must call the same operators on DTensors, since gathering one takes them all."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_flatten, tree_map

    def is_sharded(value: _Any) -> bool:
        return type(value).__name__ == "DTensor"

    def whole(value: _Any) -> _Any:
        return value.detach().full_tensor() if is_sharded(value) else value

    def is_the_same_on_all(value: _Any) -> bool:
        """Ranks may hold replicas that differ, and then there is no whole tensor."""
        copy, mesh = whole(value).double().nan_to_num().contiguous(), value.device_mesh
        bounds = torch.stack([copy, -copy])
        for dimension in range(mesh.ndim):
            torch.distributed.all_reduce(bounds, torch.distributed.ReduceOp.MAX, mesh.get_group(dimension))
        return bool(torch.allclose(bounds[0], -bounds[1]))

    def compare(operator: _Any, got: _Any, want: _Any, inputs: _Any) -> None:
        options = {}
        if want.is_floating_point():  # Sums come in another order, so half the digits must do.
            floats = [x for x in (want, *inputs) if torch.is_tensor(x) and x.is_floating_point() and x.numel()]
            scale = max([float(x.nan_to_num(0, 0, 0).abs().max()) for x in floats], default=0)
            margin = max(torch.finfo(x.dtype).eps for x in (want, *floats)) ** 0.5
            options = {"rtol": margin, "atol": margin * scale}
        heading = f"{operator} gives another result on DTensors than on plain tensors: "
        torch.testing.assert_close(got, want, equal_nan=True, msg=lambda text: heading + text, **options)

    class LikePlainTensors(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, operator: _Any, types: _Any, args: _Any = (), kwargs: _Any = None) -> _Any:
            given = (args, kwargs or {})
            sharded = [value for value in tree_flatten(given)[0] if is_sharded(value)]
            is_left_open = torch.Tag.nondeterministic_seeded in operator.tags or "empty" in str(operator)
            if not sharded or is_left_open or any(value.is_meta for value in sharded) or operator.namespace != "aten":
                return operator(*args, **given[1])
            if not all(map(is_the_same_on_all, sharded)):
                return operator(*args, **given[1])
            plain = tree_map(lambda value: whole(value).clone() if torch.is_tensor(value) else value, given)
            try:
                # Only the first result: the others are indices, which ties leave open, or are kept for backward.
                want = tree_flatten(operator(*plain[0], **plain[1]))[0][0]
            except Exception:
                return operator(*args, **given[1])
            try:
                result = operator(*args, **given[1])
                got = tree_flatten(result)[0][0]
                if is_sharded(got) or isinstance(got, (int, float)):
                    compare(operator, torch.as_tensor(whole(got)), torch.as_tensor(want), tree_flatten(plain)[0])
            except Exception:
                _tell(only_sharded_fails=str(operator))
                raise
            return result

    return LikePlainTensors()
