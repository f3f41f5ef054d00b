"""What is said about the layer at fault."""

import re

from reprobisect.model import Layer, Verdict
from reprobisect.model.blame import Blame, ExportWay, InBackend, InEager, InExport, InOtherMode, Switch
from reprobisect.model.text import one_line

_NAMES = {
    "dynamo": "Dynamo",
    "aot_autograd": "AOTAutograd",
    "decompositions": "the decompositions or the partitioner",
    "inductor": "Inductor",
    "script": "TorchScript",
    "tensorrt": "Torch-TensorRT",
    "onnx": "the ONNX exporter",
    "aotinductor": "AOTInductor",
}
_DOES = {
    Verdict.PASS: "passes",
    Verdict.FAIL: "fails",
    Verdict.OTHER: "fails differently",
    Verdict.SKIP: "cannot run",
}
_OF_AN_OPERATOR = {"lowerings": "lowering", "decomposition": "decomposition"}


def worded(blame: Blame) -> Layer:
    match blame.evidence:
        case InEager() as evidence:
            detail, summary = _in_eager(evidence)
        case InBackend() as evidence:
            detail, summary = _in_a_backend(_NAMES[blame.layer], evidence)
        case InExport() as evidence:
            detail, summary = _in_export(evidence)
        case InOtherMode(eager_passes):
            detail = "eager passes" if eager_passes else "eager could not be compared"
            summary = f"The failure is in {_NAMES[blame.layer]}: {detail}."
    return Layer(blame.layer, detail, blame.labels, summary)


def _in_eager(evidence: InEager) -> tuple[str, str]:
    opening = f"It happens in eager{' on CUDA only' if evidence.is_on_cuda_only else ''}, so no compiler is at fault"
    if evidence.place is None:
        return "", f"{opening}."
    detail = f"{evidence.place.function} in {evidence.place.file}"
    return detail, f"{opening}; it surfaces at {detail}."


def _in_a_backend(layer: str, evidence: InBackend) -> tuple[str, str]:
    steps = ", ".join(f"`{backend}` {_DOES[verdict]}" for backend, verdict in evidence.ladder.items())
    *below, _failing = evidence.ladder.values()
    if below and below[-1] is not Verdict.PASS:
        layer += " or a layer before it"
    summary = f"The fault is in {layer}: of `torch.compile`'s backends, {steps}."
    if evidence.switch is None:
        return steps, summary
    switch = one_line(_switch(evidence.switch), 120)
    return switch, f"{summary} Switching {switch} hides it, though the fault may lie elsewhere."


def _switch(switch: Switch) -> str:
    if switch.subsystem is None:
        return f"`{switch.name}` in Inductor's config"
    if switch.name in ("", switch.subsystem):
        return switch.subsystem
    if switch.subsystem in _OF_AN_OPERATOR:
        return f"the {_OF_AN_OPERATOR[switch.subsystem]} of {switch.name}"
    return f"the {re.sub(r'_passes$', ' pass', switch.subsystem).replace('_', '-')} {switch.name}"


def _in_export(evidence: InExport) -> tuple[str, str]:
    detail = "; ".join(f"{_way(way)} {_DOES[verdict]}" for way, verdict in evidence.verdicts.items())
    needs = {"with dynamic shapes": evidence.needs_dynamic_shapes, "in strict mode": evidence.needs_strict}
    only = " and ".join(condition for condition, is_needed in needs.items() if is_needed)
    return detail, f"The fault is in export{f', only {only}' if only else ''}: {detail}."


def _way(way: ExportWay) -> str:
    return f"{'strict' if way.is_strict else 'non-strict'} {'dynamic' if way.is_dynamic else 'static'}"
