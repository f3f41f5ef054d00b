"""What is said about a report that needs a device that is not here."""

from reprobisect.model.hardware import SOME_GPU, Check, Hardware

_MACHINES = {
    "cuda": "a CUDA GPU",
    "mps": "an Apple GPU (mps)",
    "xpu": "an Intel GPU (xpu)",
    SOME_GPU: "a GPU",
}
_FAILS_IF = {
    Check.QUOTED_ERROR: "The bug is there if it fails with the error that the report quotes.",
    Check.OWN: "The bug is there if it fails the reporter's own check.",
    Check.COMPARISON: "The bug is there if it fails an added check that the values which it compares are close.",
    Check.EAGER: "The bug is there if it fails an added comparison with eager.",
    Check.SHOWN_OUTPUT: "It fails if it prints the output that the report shows.",
    Check.NONE: "It has no check, so compare what it does with the report.",
}


def machine(device: str) -> str:
    return f"a machine with {_MACHINES.get(device, f'the device {device}')}"


def how_to_run(hardware: Hardware) -> str:
    return (
        f"Run `{hardware.command}` there, which is the reporter's program and has not been tried in this form. "
        f"{_FAILS_IF[hardware.check]}"
    )
