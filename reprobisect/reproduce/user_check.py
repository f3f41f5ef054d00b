"""A check of the user's own, written into the program so that it still stands alone."""

from dataclasses import dataclass

from reprobisect.model import Program
from reprobisect.rewrite import names

_CAPTURE = '''\
def _capture_output():
    """At the level of descriptors, so that what native code prints counts too."""
    import atexit, os, sys, tempfile

    file, originals = tempfile.TemporaryFile(), [os.dup(1), os.dup(2)]
    os.dup2(file.fileno(), 1)
    os.dup2(file.fileno(), 2)

    def release():
        sys.stdout.flush()
        sys.stderr.flush()
        os.dup2(originals[0], 1)
        os.dup2(originals[1], 2)
        file.seek(0)
        return file.read().decode(errors="replace")

    atexit.register(lambda: print(release(), end="", file=sys.stderr))
    return release


_captured_output = _capture_output()
'''


@dataclass(frozen=True)
class UserCheck:
    pattern: str | None = None
    """The bug is there if the output matches."""
    command: str | None = None
    """The bug is there if this exits non-zero, given the output on stdin."""

    def added_to(self, program: Program) -> Program:
        lines = ["_output = _captured_output()"]
        if self.pattern is not None:
            lines += [
                "import re",
                f'assert not re.search({self.pattern!r}, _output, re.MULTILINE), "the output shows the bug"',
            ]
        if self.command is not None:
            lines += [
                "import subprocess",
                f"_status = subprocess.run({self.command!r}, shell=True, input=_output.encode()).returncode",
                "if _status in (126, 127):",
                '    raise FileNotFoundError("No such file or directory: the check command")',
                'assert _status == 0, "the check command found the bug"',
            ]
        source = "\n".join([names.prepend(program.source, _CAPTURE), *lines, ""])
        return program.mended(source, "added your check on its output")
