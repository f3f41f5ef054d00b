"""From two neighbouring builds to the commit between them."""

import json
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace

from reprobisect.bisect import overlay
from reprobisect.bisect.builds import Builds
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.ranking import rank
from reprobisect.bisect.search import search
from reprobisect.environments.processes import call, last_line
from reprobisect.model import Boundary, Environment, Judgement, Memo, Verdict
from reprobisect.model.text import count, one_line

_PATIENCE = 16
_MOST_DESCRIBED = 5


@dataclass
class Commits:
    builds: Builds
    history: History
    build_command: str | None
    probes: int = 0

    def narrow(self, boundary: Boundary, failing: str, passing: str) -> Boundary:
        """Raises NoHistory."""
        sources = {version: self._source(version) for version in (failing, passing)}
        older, newer = str(boundary.before), str(boundary.after)
        line = self.history.between(sources[older], sources[newer])
        if not line:
            raise NoHistory(
                "the two builds come from one commit, so they differ in how they were built or in a dependency"
            )
        if line[-1] != sources[newer] or self.history.common_ancestor(*sources.values()) != line[0]:
            raise NoHistory("the commits of the two builds do not follow one another")
        away = line if failing == older else line[::-1]
        remaining, how = (
            line,
            "Their Python files alone do not make the difference, so native code decides; --build COMMAND can go on",
        )
        ways: list[tuple[str, Callable[[Environment, str], Judgement]]] = [
            (version, lambda wheel, commit, base=sources[version]: self._overlaid(wheel, base, commit))  # type: ignore[misc]
            for version in (older, newer)
        ]
        for version, attempt in [*ways, *([(newer, self._built)] if self.build_command else [])]:
            with self.builds.environment(version) as wheel:
                found = self._search(away, wheel, attempt)
            how = "Building the two ends did not give the wheels' verdicts" if attempt == self._built else how
            if found:
                remaining = line[min(map(line.index, found)) : max(map(line.index, found)) + 1]
                how = "The commits between them cannot be judged"
                if len(remaining) == 2:
                    return self._proven(
                        boundary,
                        remaining,
                        "building it" if attempt == self._built else f"laying its Python files over {version}",
                        failing == newer,
                    )
                break
        return self._candidates(boundary, remaining, how, suspect_native=remaining is line)

    def _source(self, version: str) -> str:
        if (commit := self.builds.tried[version].git_version) is None:
            raise NoHistory(f"{self.builds.package} {version} does not say which commit it was built from")
        return self.history.source_of(commit)

    def _search(
        self, away: list[str], wheel: Environment, attempt: Callable[[Environment, str], Judgement]
    ) -> tuple[str, str] | None:
        """The last failing and first passing commit; None unless this way of trying is right at both ends."""

        def probe(commit: str) -> Verdict:
            key = Memo.key("commit", self.builds.source, wheel.version, attempt == self._built, commit)
            if (remembered := self.builds.memo.get(key)) is None:
                judgement = attempt(wheel, commit)
                self.builds.memo.put(key, remembered := json.dumps([judgement.verdict, judgement.detail]))
            verdict, detail = json.loads(remembered)
            self.probes += 1
            self.builds.announce(f"commit {commit[:12]}", Verdict(verdict), detail)
            return Verdict(verdict)

        # The end that differs from the wheel comes first: it is the one that can show the way to be useless.
        ends = [(away[0], Verdict.FAIL), (away[-1], Verdict.PASS)]
        if any(
            probe(commit) is not wanted
            for commit, wanted in sorted(ends, key=lambda end: end[1] is self.builds.tried[wheel.version].verdict)
        ):
            return None
        edge = search(len(away) - 1, lambda index: probe(away[index + 1]), {len(away) - 2: Verdict.PASS}, _PATIENCE)
        assert edge.nearest_pass is not None
        return away[edge.last_fail + 1], away[edge.nearest_pass + 1]

    def _overlaid(self, wheel: Environment, base: str, commit: str) -> Judgement:
        installed = overlay.package_folder(wheel, wheel.package)
        if installed is None:
            return Judgement(Verdict.SKIP, f"{wheel.package} has no folder of that name to lay files over")
        self.builds.progress.doing(f"laying {commit[:12]} over {wheel.label}")
        names, folder = overlay.top_level_names(wheel.package), self.builds.oracle.runner.new_folder()
        try:
            files = self.history.python_changes(base, commit, names)
            return self.builds.oracle.judge(
                self.builds.source, overlay.overlaid(wheel, installed.parent, names, files, folder)
            )
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _built(self, wheel: Environment, commit: str) -> Judgement:
        """The user's command leaves a wheel in `dist/`, or the package built in place."""
        self.builds.progress.doing(f"building {commit[:12]}")
        with self.history.locked():
            tree = self.history.checkout(commit)
            shutil.rmtree(tree / "dist", ignore_errors=True)
            variables = {"REPROBISECT_COMMIT": commit, "REPROBISECT_PYTHON": str(wheel.executable.resolve())}
            done = call(
                ["/bin/sh", "-c", str(self.build_command)], self.builds.environments.budget, variables, folder=tree
            )
            if done.returncode:
                return Judgement(Verdict.SKIP, f"the build failed: {one_line(last_line(done), 150)}")
            for built in tree.glob("dist/*.whl"):
                with zipfile.ZipFile(built) as archive:
                    archive.extractall(tree / "dist" / "unpacked")
            name = overlay.top_level_names(wheel.package)[0]
            site = next(
                (place for place in (tree / "dist" / "unpacked", tree / "src", tree) if (place / name).is_dir()), None
            )
            if site is None:
                return Judgement(Verdict.SKIP, f"the build left neither a wheel in dist/ nor a folder {name}")
            # The commit makes this environment differ from the last, whose overlay lay in the same folder.
            built_environment = replace(wheel, overlay=site, versions={**wheel.versions, "commit": commit})
            return self.builds.oracle.judge(self.builds.source, built_environment)

    def _proven(self, boundary: Boundary, pair: list[str], how: str, introduces: bool) -> Boundary:
        verdicts = "fails, and its parent passes" if introduces else "passes, and its parent fails"
        closer = f"{'Introduced' if introduces else 'Fixed'} by this commit, proven by {how}: it {verdicts}."
        return self._with(boundary, pair, closer, commit=pair[1], candidates=(), shown=[pair[1]])

    def _candidates(self, boundary: Boundary, line: list[str], how: str, suspect_native: bool) -> Boundary:
        ranked = rank(
            self.history.touched(line[1:]), self.builds.oracle.signature.failure, self.builds.source, suspect_native
        )
        closer = f"No commit is proven. {how}. {count(len(ranked), 'candidate')}, the likeliest first:"
        return self._with(boundary, line, closer, commit=None, candidates=tuple(ranked), shown=ranked[:_MOST_DESCRIBED])

    def _with(
        self,
        boundary: Boundary,
        line: list[str],
        closer: str,
        commit: str | None,
        candidates: tuple[str, ...],
        shown: list[str],
    ) -> Boundary:
        return replace(
            boundary,
            commit=commit,
            candidates=candidates,
            commits=tuple(map(self.history.describe, shown)),
            compare_url=self.history.web_url and f"{self.history.web_url}/compare/{line[0]}...{line[-1]}",
            closer=f"{boundary.closer} {closer}".strip(),
        )
