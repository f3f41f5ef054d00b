"""Putting what the command line did into the program, so that it stands alone."""

import json
import re
from collections.abc import Mapping

from reprobisect.model import Program
from reprobisect.rewrite import names

_LAUNCHER = """\
import os

if "RANK" not in os.environ:
    # What `torchrun` does, on loopback. This process goes on as rank 0, and fails if another does.
    import socket
    import subprocess
    import sys
    import threading

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(free.getsockname()[1]))
    os.environ.update(WORLD_SIZE="{size}", LOCAL_WORLD_SIZE="{size}", RANK="0", LOCAL_RANK="0")

    def _run_rank(rank):
        if subprocess.call([sys.executable, __file__], env=dict(os.environ, RANK=rank, LOCAL_RANK=rank)):
            os._exit(1)

    for other in range(1, {size}):
        threading.Thread(target=_run_rank, args=[str(other)]).start()
"""


def with_variables(program: Program, variables: Mapping[str, str]) -> Program:
    unset = {name: value for name, value in variables.items() if f'{name}"]' not in program.source.replace("'", '"')}
    if not unset:
        return program
    lines = [f"os.environ[{json.dumps(name)}] = {json.dumps(value)}" for name, value in unset.items()]
    source = names.prepend(program.source, "\n".join(["import os", "", *lines]))
    return program.mended(source, f"set {', '.join(unset)}, as the report's command does")


def with_launcher(program: Program, processes: int | None) -> Program:
    is_distributed = re.search(r"init_process_group|init_device_mesh", program.source)
    if not processes or not is_distributed or "spawn(" in program.source:
        return program
    source = names.prepend(program.source, _LAUNCHER.format(size=processes))
    return program.mended(source, f"started {processes} processes on loopback, as `torchrun` would")
