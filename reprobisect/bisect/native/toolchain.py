"""The compiler of this machine, and the options with which a wheel was built."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.environments.processes import call
from reprobisect.model import Environment
from reprobisect.model.grafting import Hindrance, NoGraft
from reprobisect.runner import Runner, Sandbox, toolchains
from reprobisect.runner.native.reach import can_be_watched, library_folder

_ASK_THE_WHEEL = """\
import sysconfig, torch
_note_(settings=torch.__config__.show(), abi=int(torch._C._GLIBCXX_USE_CXX11_ABI), python=sysconfig.get_path("include"))
"""
_OPTIONS_THAT_MATTER = re.compile(r"-D\w+(?:=\w+)?|-fabi-version=\d+|-fno-(?:math-errno|trapping-math)|-faligned-new")
# For each C++ standard, the oldest g++ with which PyTorch compiles.
_OLDEST_COMPILER = {14: 7, 17: 9, 20: 11}
# The source may be a stranger's, and a template can keep a compiler busy for ever.
_LIMITS = "ulimit -t 1200; ulimit -v 16000000; ulimit -f 4000000"


class Toolchain(Struct, frozen=True):
    compiler: str
    version: str
    options: tuple[str, ...]
    capability: str
    """The best instruction set that torch uses on this CPU."""
    libraries: Path
    wheel: Environment
    runner: Runner

    @property
    def headers(self) -> Path:
        return self.libraries.parent / "include"

    @classmethod
    def of(cls, wheel: Environment, runner: Runner, warm_for: str | None = None) -> "Toolchain":
        """Raises NoGraft."""
        libraries = library_folder(wheel)
        if not can_be_watched():
            raise NoGraft(Hindrance.MACHINE)
        if libraries is None or not (libraries.parent / "include/ATen").is_dir():
            raise NoGraft(Hindrance.NO_SYMBOLS)
        extensions = (libraries.parent / "utils/cpp_extension.py").read_text(errors="replace")
        standard = max(map(int, re.findall(r"-std=c\+\+(\d\d)", extensions)), default=17)
        compiler, version = _compiler(_OLDEST_COMPILER.get(standard, max(_OLDEST_COMPILER.values())))
        told = next(iter(runner.run(_ASK_THE_WHEEL, wheel, warm_for=warm_for).notes), {})
        settings = str(told.get("settings", ""))
        if (flags := re.search(r"CXX_FLAGS=([^,]*)", settings)) is None:
            raise NoGraft(Hindrance.NO_SYMBOLS)
        options = (
            f"-std=gnu++{standard}",
            *(option for option in flags[1].split() if _OPTIONS_THAT_MATTER.fullmatch(option)),
            f"-D_GLIBCXX_USE_CXX11_ABI={told['abi']}",
            f"-isystem{told['python']}",
        )
        capability = re.search(r"CPU capability usage: (AVX2|AVX512)", settings)
        return cls(compiler, version, options, capability[1] if capability else "DEFAULT", libraries, wheel, runner)

    def new_scratch(self) -> Path:
        """Its folder `tmp` is where `run` works."""
        scratch = self.runner.new_folder()
        for name in ("tmp/home", "shm"):
            (scratch / name).mkdir(parents=True)
        return scratch

    def run(self, arguments: Sequence[str], scratch: Path) -> subprocess.CompletedProcess[str]:
        """In the sandbox, with no network and nothing of the user's, since a source file can include any other."""
        sandbox = Sandbox(self.runner.sandbox.containment, readable=tuple(toolchains.needed_by(Path(self.compiler))))
        shell = ["/bin/sh", "-c", f'cd "$TMPDIR" || exit; {_LIMITS}; exec "$@"', "sh", self.compiler, *arguments]
        variables = sandbox.variables(self.wheel, scratch) | {"LC_ALL": "C"}
        settings = (f"{name}={value}" for name, value in variables.items())
        return call(["env", "-i", *settings, *sandbox.command(self.wheel, scratch, shell)], self.runner.budget)


def _compiler(oldest: int) -> tuple[str, str]:
    """It must be GCC, whose assembly is read. The detail of the error is the package to install."""
    newer = (f"g++-{major}" for major in range(oldest + 6, oldest - 1, -1))
    for name in [os.environ["CXX"]] if os.environ.get("CXX") else ["g++", *newer]:
        if compiler := shutil.which(name):
            asked = [compiler, "-dM", "-E", "-x", "c++", os.devnull]
            macros = subprocess.run(asked, capture_output=True, errors="replace", check=False).stdout
            major, version = re.search(r"__GNUC__ (\d+)", macros), re.search(r"__VERSION__ (.*)", macros)
            if major and version and int(major[1]) >= oldest and "__clang__" not in macros:
                return compiler, version[1]
    raise NoGraft(Hindrance.NO_COMPILER, str(oldest))
