"""Libraries that ask for an executable stack, which glibc refuses from 2.41 on.

Those of torch 1.10 to 1.12 ask only because an assembly file lacks the note that says otherwise. `GLIBC_TUNABLES` could
grant it, but not in the first builds of 2.41, and not for somebody who starts the environment's interpreter by hand.
"""

import contextlib
from pathlib import Path

REFUSAL = "cannot enable executable stack"
_EXECUTABLE = 1


def withdraw_requests(folder: Path) -> None:
    """In place, which also mends the environments that share the file."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    for library in folder.glob("lib/**/*.so*"):
        if library.is_symlink() or not library.is_file():
            continue
        with contextlib.suppress(OSError, ELFError), library.open("r+b") as file:
            elf = ELFFile(file)
            for number, segment in enumerate(elf.iter_segments()):
                if segment["p_type"] == "PT_GNU_STACK" and segment["p_flags"] & _EXECUTABLE:
                    segment.header["p_flags"] &= ~_EXECUTABLE
                    file.seek(elf["e_phoff"] + number * elf["e_phentsize"])
                    file.write(elf.structs.Elf_Phdr.build(segment.header))
