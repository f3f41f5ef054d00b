"""What the runs show about whose bug it is."""

from collections.abc import Mapping
from dataclasses import dataclass

from reprobisect.model.run import Frame, Verdict


@dataclass(frozen=True)
class InEager:
    place: Frame | None
    is_on_cuda_only: bool


@dataclass(frozen=True)
class Switch:
    """Something whose removal hides the bug."""

    subsystem: str | None
    """As torch's `CompilerBisector` names it; None for a setting in Inductor's config."""
    name: str


@dataclass(frozen=True)
class InBackend:
    ladder: Mapping[str, Verdict]
    """Its last entry is the lowest backend that fails."""
    switch: Switch | None


@dataclass(frozen=True)
class ExportWay:
    is_strict: bool
    is_dynamic: bool


@dataclass(frozen=True)
class InExport:
    verdicts: Mapping[ExportWay, Verdict]
    needs_dynamic_shapes: bool
    needs_strict: bool


@dataclass(frozen=True)
class InOtherMode:
    eager_passes: bool


@dataclass(frozen=True)
class Blame:
    layer: str
    labels: tuple[str, ...]
    evidence: InEager | InBackend | InExport | InOtherMode
