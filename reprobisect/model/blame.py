"""What the runs show about whose bug it is."""

from collections.abc import Mapping

from msgspec import Struct

from reprobisect.model.run import Frame, Verdict


class InEager(Struct, frozen=True):
    place: Frame | None
    is_on_cuda_only: bool


class Switch(Struct, frozen=True):
    """Something whose removal hides the bug."""

    subsystem: str | None
    """As torch's `CompilerBisector` names it; None for a setting in Inductor's config."""
    name: str


class InBackend(Struct, frozen=True):
    ladder: Mapping[str, Verdict]
    """Its last entry is the lowest backend that fails."""
    switch: Switch | None


class ExportWay(Struct, frozen=True):
    is_strict: bool
    is_dynamic: bool


class InExport(Struct, frozen=True):
    verdicts: Mapping[ExportWay, Verdict]
    needs_dynamic_shapes: bool
    needs_strict: bool


class InOtherMode(Struct, frozen=True):
    eager_passes: bool


class Blame(Struct, frozen=True):
    layer: str
    labels: tuple[str, ...]
    evidence: InEager | InBackend | InExport | InOtherMode
