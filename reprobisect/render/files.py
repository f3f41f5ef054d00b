"""The files that a triage leaves behind."""

from collections.abc import Collection

from reprobisect.model import Result, Status
from reprobisect.model.handover import DEBUG_FILES
from reprobisect.model.project import PROJECT_FILES, REPRO_FILES
from reprobisect.render import as_json, fixing, markdown

_TEST = '''\
"""Fails while the bug is there. The program gets its own interpreter, since it may crash or hang."""

import subprocess
import sys
from pathlib import Path


def test_repro(tmp_path):
    program = Path(__file__).resolve().with_name("repro.py")
    done = subprocess.run([sys.executable, str(program)], cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, f"exit status {done.returncode}\\n{done.stderr[-4000:]}"
'''


def files_of(result: Result) -> dict[str, str]:
    files = {"report.md": markdown.to_markdown(result), "result.json": as_json.dumps(result)}
    if result.program and result.status is Status.REPRODUCED:
        files["repro.py"] = result.program
        # A script that only prints its measure would make a test that always passes.
        if not (result.failure and result.failure.effect and result.failure.effect.needs_two_builds):
            files["test_repro.py"] = _TEST
        files |= {"original.py": result.original} if result.original else {}
        files |= {"test_upstream.py": result.upstream_test.source} if result.upstream_test else {}
        files |= {"fix.diff": result.fix.diff} if result.fix else {}
        files |= {"fixing.md": fixing.guide(result), **result.debugging.files} if result.debugging else {}
    elif result.program:
        files["attempt.py"] = result.program
    return files | {
        as_json.cell_file(cell.mode, cell.device): cell.source for cell in result.matrix or () if cell.source
    }


def planned_for(stages: Collection[str], has_patch: bool, has_project: bool) -> list[str]:
    """Patterns for the names that such a triage may write."""
    may_write = {
        "original.py": "minimize" in stages,
        "test_upstream.py": "minimize" in stages or "bisect" in stages or has_patch,
        "fix.diff": "bisect" in stages,
        "fixing.md": bool(stages),
        **dict.fromkeys(DEBUG_FILES, "minimize" in stages),
        "cells/*_cpu.py": "matrix" in stages,
        "cells/*_cuda.py": "matrix" in stages,
        f"{REPRO_FILES}/**/*": has_project and "minimize" in stages,
        f"{PROJECT_FILES}/**/*": has_project,
    }
    always = ["repro.py", "attempt.py", "test_repro.py", "report.md", "result.json"]
    return [*always, *(pattern for pattern, is_planned in may_write.items() if is_planned)]
