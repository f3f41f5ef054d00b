"""The files of `debug/`, from a failure and the notes of the probe `logs`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from reprobisect.model import Failure, Kind
from reprobisect.model.handover import GRAPH, KERNEL, TRACE, TRACEBACK
from reprobisect.model.text import printable
from reprobisect.render import native

# A record of the trace is one line that ends in JSON. Its payload follows, with a tab before each line.
_RECORD = re.compile(r'^[^\t\n\]]*\] \{"(\w+)": (?:\{"name": "(\w+)")?.*\n((?:\t.*\n?)+)', re.MULTILINE)
_GRAPHS = {
    "dynamo_output_graph": "As Dynamo captured it",
    "exported_program": "As it was exported",
    "aot_joint_graph": "Forward and backward, before AOTAutograd parts them",
    "aot_inference_graph": "After AOTAutograd",
    "aot_forward_graph": "The forward pass, after AOTAutograd",
    "aot_backward_graph": "The backward pass, after AOTAutograd",
    "inductor_post_grad_graph": "After Inductor's passes",
    "after_post_grad_graph": "After Inductor's passes",
}
_KERNELS = {"inductor_output_code": "As Inductor generated it"}


def debug_files(failure: Failure, notes: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    noted = {name: value for note in notes for name, value in note.items()}
    trace = printable(str(noted.get("trace", "")))
    printed = printable(str(noted.get("stderr", ""))) if noted.get("has_failed") else ""
    files = {
        TRACEBACK: "" if failure.effect else "\n".join(_traceback(failure, printed)),
        GRAPH: _payloads(trace, _GRAPHS),
        KERNEL: _payloads(trace, _KERNELS),
        TRACE: trace,
    }
    return {name: text for name, text in files.items() if text}


def _traceback(failure: Failure, printed: str) -> Iterator[str]:
    """Without a run that printed it, the frames that the triage has seen stand in."""
    if printed.strip():
        yield printed
    else:
        calls = [f'  File "{frame.file}", line {frame.line}, in {frame.function}\n' for frame in failure.frames]
        ending = f"{failure.type}: {failure.message}" if failure.kind is Kind.EXCEPTION else str(failure)
        yield f"Traceback (most recent call last):\n  {failure.statement}\n{''.join(calls)}{ending}\n"
    if failure.native_frames:
        yield f"Native frames, innermost first:\n{native.stack(failure)}\n"


def _payloads(trace: str, headings: Mapping[str, str]) -> str:
    parts = []
    for kind, artifact, payload in _RECORD.findall(trace):
        if heading := headings.get(artifact if kind == "artifact" else kind):
            text = re.sub(r"(?m)^\t", "", payload).strip("\n")
            parts.append(f"# {heading}:\n\n{text}\n")
    return "\n\n".join(parts)
