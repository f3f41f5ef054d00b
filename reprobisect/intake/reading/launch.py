"""How the reporter started the program: torch's variables, and the processes of `torchrun`."""

import re

# Only what steers torch. A report does not get to set the loader's or Python's variables.
_STEERS_TORCH = re.compile(
    r"(?:TORCH|PYTORCH|TORCHDYNAMO|TORCHINDUCTOR|OMP|MKL|ATEN|ONEDNN|DNNL|CUBLAS|CUDA|NCCL|AOT)_\w+"
)
_ONLY_FOR_LOGS = re.compile(r"LOGS|VERBOSE|TRACE|COMPILE_DEBUG|REPRO_|_DIR|_HOME|_PATH|VISIBLE")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]{2,60})=("[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s`'"]{1,200})""")
_COMMAND = re.compile(r"\b(?:python[\d.]*|pytest|torchrun)\b|^\W{0,4}export ")
_TORCHRUN = re.compile(
    r"(?:torchrun|torch\.distributed\.(?:run|launch))\b(?:.{0,200}?--nproc[-_]per[-_]node[= ](\d{1,4}))?"
)
_DEFAULT_PROCESSES = 2
_MOST_PROCESSES = 4


def read_variables(lines: list[str]) -> dict[str, str]:
    return {
        name: value.strip("\"'")
        for line in lines
        if "=" in line and _COMMAND.search(line)
        for name, value in _ASSIGNMENT.findall(line)
        if _STEERS_TORCH.fullmatch(name) and not _ONLY_FOR_LOGS.search(name)
    }


def read_processes(lines: list[str]) -> int | None:
    launches = [found for found in map(_TORCHRUN.search, lines) if found]
    if not launches:
        return None
    sizes = [int(found[1]) for found in launches if found[1]]
    return max(1, min(sizes[0], _MOST_PROCESSES)) if sizes else _DEFAULT_PROCESSES
