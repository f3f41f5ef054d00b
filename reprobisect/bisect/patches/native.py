"""The native part of a patch, as a graft."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.installed import Installed, git_version
from reprobisect.bisect.native import paths
from reprobisect.bisect.native.grafter import NativeGrafter
from reprobisect.bisect.native.trial import Trial
from reprobisect.bisect.patches.fitting import patched
from reprobisect.bisect.patches.patch import Patch
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets.overlay import Files, Overlay
from reprobisect.model import Environment, PatchCheck
from reprobisect.model.copying import replace
from reprobisect.model.grafting import Hindrance, NoGraft, Untried


class NativePart(Struct, frozen=True):
    files: Files = field(default_factory=dict)
    """The C++ files after the patch."""
    untried: tuple[Untried, ...] = ()
    trial: Trial | None = None
    guessed_commit: str | None = None

    @classmethod
    def of(
        cls,
        patch: Patch,
        native: Sequence[str],
        wheel: Environment,
        installed: Installed,
        history: Callable[[], History],
        prober: Prober,
    ) -> "NativePart":
        """Raises Misfit."""
        by_hindrance = defaultdict(list)
        for path in native:
            by_hindrance[paths.hindrance(path) if wheel.package == "torch" else Hindrance.OTHER_FILE].append(path)
        graftable = by_hindrance.pop(None, [])
        untried = tuple(Untried(why, tuple(files)) for why, files in by_hindrance.items() if why)
        if not graftable:
            return cls(untried=untried)
        runner, failure = prober.oracle.runner, prober.oracle.signature.failure
        try:
            known = _commit_of(wheel, history())
            commit = known or history().resolve("HEAD")
            grafter = NativeGrafter(
                wheel, installed, history(), commit, prober.source, failure, runner, prober.progress
            )
            changes = [change for change in patch.changes if change.path in graftable]
            files = patched(changes, grafter.sources.read, runner.budget)
        except NoHistory as why:
            return cls(untried=(*untried, Untried(Hindrance.NO_SOURCES, tuple(graftable), str(why))))
        except NoGraft as error:
            return cls(untried=(*untried, Untried(error.why, tuple(graftable), error.detail)))
        return cls(files, untried, Trial(grafter, prober), None if known else commit)

    def in_wheel(self, installed: Installed) -> Files:
        """The headers that the wheel has too, and with which Inductor compiles its kernels."""
        places = {f"torch/include/{paths.as_included(path)}": text for path, text in self.files.items()}
        return {place: text for place, text in places.items() if installed.read(place) is not None}

    def grafted(self, check: PatchCheck, files: Files) -> tuple[PatchCheck, Overlay | None]:
        """The wheel with the graft and those other files. None unless the control holds and the changed code runs."""
        check = replace(check, untried=self.untried, sources=self.guessed_commit)
        if self.trial is None:
            return check, None
        label, sources = self.trial.grafter.wheel.label, self.trial.grafter.sources
        labels = (f"{label} with the unchanged files grafted", f"{label} with the patch")
        try:
            tried = self.trial.run([sources, sources.with_files(self.files)], labels, files)
        except NoGraft as error:
            return self._without_graft(check, error.why, error.detail), None
        except NoHistory as why:
            return self._without_graft(check, Hindrance.NO_SOURCES, str(why)), None
        if not tried.ran:
            check = self._without_graft(check, Hindrance.NOT_REACHED)
            reasons = (entry for entry in tried.grafts.untried if entry.why is not Hindrance.NOT_REACHED)
            return replace(check, untried=(*check.untried, *reasons)), None
        untried = (*self.untried, *tried.grafts.untried)
        return replace(check, grafted=tried.grafts.files, ran=tried.ran, untried=untried), tried.targets[-1]

    def _without_graft(self, check: PatchCheck, why: Hindrance, detail: str = "") -> PatchCheck:
        return replace(check, untried=(*self.untried, Untried(why, tuple(self.files), detail)))


def _commit_of(wheel: Environment, history: History) -> str | None:
    with contextlib.suppress(NoHistory):
        return history.commit_of(wheel.version, git_version(wheel))
    return None
