"""How the reporter started the program: torch's variables, and the processes of `torchrun`."""

import re

# Only what steers torch. A report does not get to set the loader's or Python's variables.
_STEERS_TORCH = re.compile(
    r"(?:TORCH|PYTORCH|TORCHDYNAMO|TORCHINDUCTOR|OMP|MKL|ATEN|ONEDNN|DNNL|CUBLAS|CUDA|NCCL|AOT)_\w+"
)
_ONLY_FOR_LOGS = re.compile(r"LOGS|VERBOSE|TRACE|COMPILE_DEBUG|REPRO_|_DIR|_HOME|_PATH|VISIBLE")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]{2,60})=("[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s`'"]{1,200})""")
_COMMAND = re.compile(r"\b(?:python[\d.]*|pytest|torchrun)\b|^\W{0,4}export ")
_TORCHRUN = re.compile(r"(?:torchrun|torch\.distributed\.(?:run|launch))\b|mpirun\b")
_PER_NODE = re.compile(r"(?:--nproc(?:[-_]per[-_]node)?|mpirun -np?)[= ]+(\d{1,4})\b")
_NODES = re.compile(r"--nnodes[= ]+(\d{1,4})\b")


def read_variables(lines: list[str]) -> dict[str, str]:
    return {
        name: value.strip("\"'")
        for line in lines
        if "=" in line and _COMMAND.search(line)
        for name, value in _ASSIGNMENT.findall(line)
        if _STEERS_TORCH.fullmatch(name) and not _ONLY_FOR_LOGS.search(name)
    }


def read_processes(lines: list[str]) -> int | None:
    """On all nodes together, by the first command that says how many. A command may go on in the next lines."""
    for number, line in enumerate(lines):
        command = " ".join(lines[number : number + 6] if line.endswith("\\") else [line])
        if _TORCHRUN.search(line) and (per_node := _PER_NODE.search(command)):
            nodes = _NODES.search(command)
            return max(1, int(per_node[1]) * int(nodes[1] if nodes else 1))
    return None
