"""One source file to assembly, which is kept in the cache."""

import contextlib
import gzip
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from msgspec import Struct

from reprobisect.bisect.native import paths
from reprobisect.bisect.native.sources import ROOTS
from reprobisect.bisect.native.toolchain import Toolchain
from reprobisect.bisect.targets.overlay import write_inside
from reprobisect.model import Memo
from reprobisect.model.grafting import Hindrance, NoGraft
from reprobisect.model.text import one_line
from reprobisect.runner.native.symbols import Origin
from reprobisect.runner.worker import remove_tree

_AS_PYTORCH_BUILDS = """
    -fPIC -fopenmp -DAT_PER_OPERATOR_HEADERS -DCAFFE2_BUILD_MAIN_LIB -DFMT_HEADER_ONLY=1
    -DHAVE_AVX2_CPU_DEFINITION -DHAVE_AVX512_CPU_DEFINITION
    """.split()
# With line numbers in its checks, every function below an added line would differ.
_FOR_COMPARING = ("-D__LINE__=0", "-w", "-fmax-errors=1", "-ftoplevel-reorder", "-fmacro-prefix-map=tree/=/pytorch/")
_INSTRUCTIONS = {
    "DEFAULT": (),
    "AVX2": ("-mavx2", "-mfma", "-mf16c"),
    "AVX512": ("-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq", "-mfma", "-mf16c"),
}
# The libraries that a wheel holds without their headers, each with the switch that compiles a file without it.
_LIBRARIES = (
    (r"ideep|dnnl", "AT_MKLDNN_ENABLED"),
    (r"mkl", "AT_MKL_ENABLED"),
    (r"fbgemm", "USE_FBGEMM"),
    (r"qnnpack|pack_block_sparse", "USE_PYTORCH_QNNPACK"),
    (r"xnnpack", "USE_XNNPACK"),
    (r"nnpack", "AT_NNPACK_ENABLED"),
    (r"kineto", "USE_KINETO"),
)
_MISSING_HEADER = re.compile(r"fatal error: (\S+): No such file")
_SETTINGS = "ATen/Config.h"
_MOST_CACHED_BYTES = 300 * 10**6
_HEADING = "# without:"


class Unit(NamedTuple):
    path: str
    capability: str | None = None

    @property
    def origin(self) -> Origin:
        return Origin(paths.name_of(self.path), self.capability)


class Compiled(Struct, frozen=True):
    assembly: str
    switched_off: frozenset[str]
    """Options that the wheel was built with, and this file could not be."""


def compiled(unit: Unit, files: Mapping[str, bytes], optimization: str, toolchain: Toolchain) -> Compiled:
    """Raises NoGraft."""
    options = [*toolchain.options, *_AS_PYTORCH_BUILDS, *_FOR_COMPARING, optimization, *_for_capability(unit)]
    library = (toolchain.libraries / "libtorch_cpu.so").stat()
    wheel = toolchain.wheel.torch, library.st_size, library.st_mtime_ns
    key = Memo.key(unit, sorted(files.items()), options, toolchain.version, wheel)
    kept = toolchain.runner.cache / "native/objects" / f"{key[:32]}.s.gz"
    try:
        text = gzip.decompress(kept.read_bytes())
        kept.touch()
    except (OSError, EOFError):
        text = _compile(unit, files, options, toolchain)
        _keep(kept, text)
    heading, _, assembly = text.decode("latin-1").partition("\n")
    return Compiled(assembly, frozenset(heading.removeprefix(_HEADING).split()))


def _for_capability(unit: Unit) -> list[str]:
    if unit.capability is None:
        return []
    return [
        f"-DCPU_CAPABILITY={unit.capability}",
        f"-DCPU_CAPABILITY_{unit.capability}",
        *_INSTRUCTIONS[unit.capability],
    ]


def _compile(unit: Unit, files: Mapping[str, bytes], options: list[str], toolchain: Toolchain) -> bytes:
    scratch = toolchain.new_scratch()
    folder = scratch / "tmp"
    # Under the name that the wheel's symbol table has for it.
    main = paths.name_of(unit.path) + (f".{unit.capability}.cpp" if unit.capability else "")
    roots = [f"-Itree/{root}".removesuffix("/.") for root in ROOTS]
    includes = ["-Isettings", *roots, f"-I{toolchain.headers}", f"-I{toolchain.headers}/torch/csrc/api/include"]
    try:
        for path, text in files.items():
            write_inside(folder, f"tree/{path}", text)
        write_inside(folder, main, f'#include "tree/{unit.path}"\n'.encode())
        off: list[str] = []
        while True:
            write_inside(folder, f"settings/{_SETTINGS}", _settings_without(off, toolchain))
            undefined = [f"-U{switch}" for switch in off]
            done = toolchain.run([*options, *undefined, *includes, "-S", main, "-o", "unit.s"], scratch)
            if done.returncode == 0:
                return f"{_HEADING} {' '.join(off)}\n".encode() + (folder / "unit.s").read_bytes()
            if (switch := _switch_for(done.stderr, off)) is None:
                raise NoGraft(Hindrance.DOES_NOT_COMPILE, first_error(done))
            off.append(switch)
    finally:
        remove_tree(scratch)


def _switch_for(errors: str, off: list[str]) -> str | None:
    missing = _MISSING_HEADER.search(errors)
    switches = (switch for pattern, switch in _LIBRARIES if missing and re.search(pattern, missing[1].lower()))
    return next((switch for switch in switches if switch not in off), None)


def _settings_without(switches: list[str], toolchain: Toolchain) -> bytes:
    settings = (toolchain.headers / _SETTINGS).read_bytes()
    for switch in switches:
        settings = settings.replace(f"{switch}() 1".encode(), f"{switch}() 0".encode())
    return settings


def first_error(done: CompletedProcess[str]) -> str:
    lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
    line = next((line for line in lines if re.search(r"error|multiple definition", line, re.IGNORECASE)), lines[-1])
    return one_line(re.sub(r"^\S*/", "", line), 200)


def _keep(place: Path, text: bytes) -> None:
    """What was used longest ago makes room."""
    with contextlib.suppress(OSError):
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=place.parent, delete=False) as draft:
            draft.write(gzip.compress(text, compresslevel=1))
        Path(draft.name).replace(place)
        total = 0
        for file in sorted(place.parent.iterdir(), key=lambda file: -file.stat().st_mtime):
            total += file.stat().st_size
            if total > _MOST_CACHED_BYTES:
                file.unlink()
