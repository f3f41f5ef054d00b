"""Finds a planted commit in real torch, with no build: python -m benchmarks.dynamo_commit TORCH_WHEEL

Puts the wheel's Python files under git, adds 50 commits of which one breaks Dynamo, serves the two ends on loopback
as nightlies, and runs the command once. Give it a CPU wheel for the running Python.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from urllib.parse import quote, unquote

from tests.support.project import Project
from tests.support.server import serving

COMMITS, CULPRIT = 50, 31
TARGET = "torch/_dynamo/variables/builtin.py"
FAULT = """
_call_abs = BuiltinVariable.call_abs
BuiltinVariable.call_abs = lambda self, tx, arg: arg if arg.python_type() is torch.Tensor else _call_abs(self, tx, arg)
"""
REPORT = """\
import torch

def distance(a, b):
    return abs(a - b).sum()

a, b = torch.zeros(4), torch.ones(4)
torch.testing.assert_close(torch.compile(distance, backend="eager")(a, b), distance(a, b))
"""


def repacked(wheel: Path, version: str, project: Project, commit: str, folder: Path) -> Path:
    """The wheel under another version, with the files that the commits have changed."""
    old = wheel.name.split("-")[1]
    target = folder / wheel.name.replace(old, f"{version}+cpu")
    first = project.git("rev-list", "--max-parents=0", "main")
    changed = {
        name: project.git("show", f"{commit}:{name}")
        for name in project.git("diff", "--name-only", first, commit).split()
    }
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(target, "w") as archive:
        for entry in source.infolist():
            content = changed[entry.filename].encode() if entry.filename in changed else source.read(entry)
            if entry.filename.endswith((".dist-info/METADATA", ".dist-info/RECORD", "torch/version.py")):
                content = content.replace(old.encode(), f"{version}+cpu".encode())
                content = re.sub(rb"git_version = '\w+'", f"git_version = '{commit}'".encode(), content)
            if entry.filename.endswith(".dist-info/RECORD"):
                content = re.sub(rb",sha256=[\w-]+,\d+", b",,", content)
            entry.filename, entry.compress_type = entry.filename.replace(old, f"{version}+cpu"), zipfile.ZIP_STORED
            archive.writestr(entry, content)
    return target


def history(wheel: Path, folder: Path) -> tuple[Project, str, list[Path]]:
    project = Project(folder / "repo", index=None, name="torch")
    project.series = "99.0"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(
            project.folder, [n for n in archive.namelist() if n.endswith(".py") and n != "torch/version.py"]
        )
    project.commit("Import the wheel's Python files", {"README": ""})
    ends = [repacked(wheel, project.night(published=False), project, project.git("rev-parse", "nightly"), folder)]
    others = sorted(path for path in (project.folder / "torch/_dynamo").glob("*.py"))
    for number in range(1, COMMITS + 1):
        name = TARGET if number == CULPRIT else str(others[number % len(others)].relative_to(project.folder))
        addition = FAULT if number == CULPRIT else f"\nCHANGE_{number} = True\n"
        project.commit(f"Change {name} (#{1000 + number})", {name: (project.folder / name).read_text() + addition})
    ends.append(repacked(wheel, project.night(published=False), project, project.git("rev-parse", "nightly"), folder))
    return project, project.git("rev-parse", f"main~{COMMITS - CULPRIT}"), ends


def main(wheel: Path, folder: Path) -> int:
    project, culprit, ends = history(wheel, folder)
    (folder / "bug.py").write_text(REPORT)

    def answer(method, path, headers, body):
        if path == "/nightly/cpu/torch/":
            return 200, {}, "\n".join(f'<a href="/{quote(end.name)}">{end.name}</a>' for end in ends).encode()
        file = next((end for end in ends if end.name == unquote(path[1:])), None)
        return (200, {}, file.read_bytes()) if file else (403, {}, b"")

    variables = os.environ | {"REPROBISECT_HOME": str(folder / "home"), "REPROBISECT_CACHE": str(folder / "cache")}
    with serving(answer) as index:
        # Releases are left out: on this made-up index, none is related to the nightlies.
        options = ["--torch", "nightly", "--oldest", "99", "--index", index, "--repo", str(project.folder), "--json"]
        start = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "reprobisect", "run", "bug.py", *options],
            cwd=folder,
            env=variables,
            stdout=subprocess.PIPE,
            check=True,
        )
    found = json.loads(done.stdout)["bisect"]
    is_right = found["introduced"]["commit"] == culprit
    print(f"planted {culprit}, named {found['introduced']['commit']}")
    print(
        f"{found['commit_probes']} commit probes and {len(found['builds'])} "
        f"builds; {time.monotonic() - start:.0f} s in all"
    )
    return 0 if is_right and found["commit_probes"] + len(found["builds"]) <= 10 else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1]), Path(scratch)))
