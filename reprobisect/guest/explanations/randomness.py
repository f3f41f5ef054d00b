"""Inductor draws random numbers in its own way, so one seed gives other numbers than in eager."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from typing import Any, Callable
from unittest import mock

import torch

from ..harness.reference import _Reference
from ..operators import Call, Sight, uncompiled

EXPERIMENT = "Over hundreds of seeds, the compiled call and eager have the same distribution."
DOCUMENTED_AT = (
    "https://docs.pytorch.org/docs/stable/user_guide/torch_compiler/torch.compiler_faq.html"
    "#why-am-i-getting-incorrect-results"
)
CHANGES = [
    {"setting": "torch._inductor.config.fallback_random = True"},
    {"setting": "torch._inductor.config.fallback_random = True", "before_each": "torch.manual_seed(0)"},
]
_manual_seed = torch.manual_seed
_SAMPLES, _LEAST_SAMPLES = 400, 150
_SAMPLING_S = 10
_MOST_CALLS = 6
_MOST_ELEMENTS = 10_000
_CHANCE_OF_A_FALSE_ALARM = 1e-3


def watch(call: Call) -> Sight | None:
    is_off = call.given.get("dropout_p") == 0 or call.given.get("train") is False
    draws = torch.Tag.nondeterministic_seeded in call.operator.tags and not is_off
    if not draws or not call.is_in_a_subject():
        return None
    # The program may itself have asked for eager's numbers.
    return None if getattr(sys.modules.get("torch._inductor.config"), "fallback_random", False) else Sight(True)


def experiment(execute: Callable[[], None]) -> bool:
    """`fallback_random` would also hide a compiled call that draws from the wrong distribution."""
    compile_really = torch.compile
    verdicts: list[bool] = []

    def stand_in(subject: Any, **options: Any) -> Any:
        forward = subject.forward if isinstance(subject, torch.nn.Module) else subject
        compiled, sampled = compile_really(forward, **options), set()

        def call(*args: Any, **kwargs: Any) -> Any:
            # Each of these gets code of its own.
            tensors = [(tensor.shape, tensor.dtype) for tensor in _Reference.tensors((args, kwargs))]
            kind = str([tensors, _Reference.constants((args, kwargs)), getattr(subject, "training", None)])
            if kind not in sampled and all(verdicts):
                sampled.add(kind)
                verdicts.append(False)
                # A seed that the subject sets for itself would make every sample the same.
                with torch.random.fork_rng(), mock.patch.object(torch, "manual_seed", lambda seed: None):
                    verdicts[-1] = len(verdicts) <= _MOST_CALLS and _are_alike(forward, compiled, args, kwargs)
            return forward(*args, **kwargs)

        if forward is subject:
            return call
        subject.forward = call
        return subject

    with contextlib.suppress(Exception, SystemExit), uncompiled(stand_in):
        execute()
    return bool(verdicts) and all(verdicts)


def _are_alike(eager: Any, compiled: Any, args: Any, kwargs: Any) -> bool:
    _, epsilon = _sample(compiled, args, kwargs, seed=0)
    deadline, rows = time.process_time() + _SAMPLING_S, []
    for seed in range(_SAMPLES):
        rows.append([_sample(run, args, kwargs, 2 * seed + side)[0] for side, run in enumerate((eager, compiled))])
        if time.process_time() > deadline:
            break
    if len(rows) < _LEAST_SAMPLES:
        return False
    want, got = (torch.stack(side) for side in zip(*rows))
    slack = max(2 * epsilon, epsilon ** (2 / 3))
    tolerance = slack * (want.abs().amax(0) + want.abs().median())

    is_random = want.std(0) > tolerance
    if not _have_one_distribution(got, want, tolerance):
        return False
    if not is_random.any():
        return True
    # The eager samples would fit their own mean too well, so both sides are scaled by both.
    both = torch.cat([got, want])[:, is_random]
    center, spread = both.mean(0), both.std(0)
    summaries = _summaries((both - center) / spread)
    return _have_one_distribution(summaries[: len(got)], summaries[len(got) :], slack * summaries.abs().amax(0))


def _sample(run: Any, args: Any, kwargs: Any, seed: int) -> tuple[Any, float]:
    """The outputs, the mutated inputs and the gradients, as one row; and the precision of the coarsest of them."""
    args, kwargs = _Reference.copied((args, kwargs))
    _manual_seed(seed)
    outputs, inputs = _Reference.tensors(run(*args, **kwargs)), _Reference.tensors((args, kwargs))
    owner = getattr(getattr(run, "__wrapped__", run), "__self__", None)
    weights = list(owner.parameters()) if isinstance(owner, torch.nn.Module) else []
    tracked = [tensor for tensor in inputs + weights if tensor.requires_grad]
    sums = [tensor.sum() for tensor in outputs if tensor.requires_grad]
    gradients = torch.autograd.grad(sums, tracked, allow_unused=True) if sums and tracked else []
    parts = [part.detach().flatten() for part in (*outputs, *inputs, *gradients) if part is not None]
    epsilon = max([torch.finfo(part.dtype).eps for part in parts if part.is_floating_point()], default=0.0)
    thinned = [part[:: len(part) * len(parts) // _MOST_ELEMENTS + 1].cpu().double() for part in parts]
    return torch.cat(thinned).nan_to_num(-1e30, 2e30, -2e30), epsilon


def _summaries(scaled: Any) -> Any:
    """Of each sample: its moments, and how much it repeats itself, as where one mask is used twice."""
    moments = [scaled.pow(power).mean(1) for power in (1, 2, 3, 4)]
    echoes = torch.fft.irfft(torch.fft.rfft(scaled, n=2 * scaled.shape[1]).abs().square())[:, 1:]
    return torch.stack([*moments, echoes.amax(1), echoes.amin(1)], 1)


def _have_one_distribution(got: Any, want: Any, tolerance: Any) -> bool:
    """Kolmogorov and Smirnov's test on each column, which takes values within the tolerance for equal."""
    samples, columns = got.shape
    bound = math.sqrt(math.log(2 * columns / _CHANCE_OF_A_FALSE_ALARM) / samples)
    got, want = (side.t().sort(1).values.contiguous() for side in (got, want))
    for first, second in ((got, want), (want, got)):
        ahead = torch.arange(1, samples + 1) - torch.searchsorted(second, first + tolerance[:, None], right=True)
        if ahead.max() > bound * samples:
            return False
    return True
