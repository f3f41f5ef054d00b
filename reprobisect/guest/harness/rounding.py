"""How far apart two tensors of floats may be by rounding alone."""

from .basics import _Any


class _Rounding:
    """PyTorch's rule: against float64, the root mean square error may be 2 to 3 times the reference's.

    Theirs first lets through what is within 1e-4. That excuses any fault in small values or in float64, so what is let
    through here follows the dtype and each element's size.
    """

    def __init__(self, got: _Any, want: _Any) -> None:
        import torch

        epsilon = max(torch.finfo(got.dtype).eps, torch.finfo(want.dtype).eps)
        is_half = epsilon > 1e-4
        self.got, self.want = got, want
        self.factor = 3 if is_half or want.numel() < 1000 else 2
        self.slack = 2 * epsilon if is_half else epsilon ** (2 / 3)
        self.size = self.gaps(want, torch.zeros_like(want))
        self.size[~torch.isfinite(self.size)] = 0
        self.typical = float(self.size.median()) if want.numel() else 0.0
        # Cancellation leaves the error of larger numbers in an element, but not that of any outlier elsewhere.
        self.scale = (10 * (self.size + self.typical)).clamp(max=float(self.size.max()) if want.numel() else 0)
        gaps = self.gaps(got, want)
        self.difference = float(gaps.max()) if want.numel() else 0.0
        self.far = gaps > self.slack * (self.size + self.typical)

    @staticmethod
    def gaps(first: _Any, second: _Any) -> _Any:
        """Infinite where only one is NaN or infinite."""
        import torch

        is_complex = "complex" in f"{first.dtype}{second.dtype}"
        first, second = (t.detach().cpu().to(torch.cdouble if is_complex else torch.double) for t in (first, second))
        gaps = (first - second).abs().reshape(-1)
        gaps[gaps != gaps] = float("inf")
        gaps[((first == second) | ((first != first) & (second != second))).reshape(-1)] = 0
        return gaps

    def is_roughly_equal(self) -> bool:
        """All there is to go by where the program does not run in float64."""
        return not (self.far & (self.gaps(self.got, self.want) > 4 * self.slack * self.scale)).any()

    def error(self, value: _Any, exact: _Any) -> _Any:
        """The root mean square and the largest, without far larger elements, whose errors would drown the rest."""
        gaps = self.gaps(value, exact)
        if self.far.any():
            gaps = gaps[self.size <= 10 * max(float(self.size[self.far].max()), self.typical)]
        return (float(gaps.pow(2).mean().sqrt()), float(gaps.max())) if gaps.numel() else (0.0, 0.0)

    def allows(self, error: _Any, reference: _Any) -> bool:
        """The largest error counts too, since a mean hides one wrong element among many."""
        floor = self.slack * self.typical
        is_within = error[0] <= self.factor * reference[0] + floor and error[1] <= 10 * reference[1] + floor
        return bool(is_within) and max(self.difference, reference[1]) < float("inf")
