"""Random data in place of the files that a report reads and does not give."""

from collections.abc import Collection
from pathlib import PurePosixPath

import libcst as cst

from reprobisect.model import Gap, Missing, Program
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.rewrite import Parsed, names
from reprobisect.rewrite.parsed import argument, called, last_name, string

_IMAGE = "torch.randint(0, 256, (3, 224, 224), dtype=torch.uint8)"
_STAND_INS = {
    "torchaudio.load": "(torch.randn(1, 16000) / 4, 16000)",
    "soundfile.read": "(torch.randn(16000).double().numpy() / 4, 16000)",
    "librosa.load": "(torch.randn(22050).numpy() / 4, 22050)",
    "torchvision.io.read_image": _IMAGE,
    "torchvision.io.decode_image": _IMAGE,
    "PIL.Image.open": "{owner}.fromarray(torch.randint(0, 256, (224, 224, 3), dtype=torch.uint8).numpy())",
    "torch.load": "torch.randn(8, 8)",
    "numpy.load": "torch.randn(8, 8).numpy()",
}


def stand_in_for_files(program: Program, available: Collection[str]) -> Program:
    # A program that saves may read its own file, and then the reading is the point.
    if not any(word in program.source for word in ("load", "read", "open", "decode")) or "save" in program.source:
        return program
    parsed = Parsed(program.source)
    edits, files = [], []
    for call in parsed.find(cst.Call):
        template = _STAND_INS.get(parsed.dotted(call.func))
        path = argument(call, 0, "uri", "filepath", "path", "f")
        if template is None or path is None or _is_available(parsed, path, available):
            continue
        files.append(string(path) or parsed.text(path))
        statement = parsed.statement(call)
        outer = called(statement)
        if outer and last_name(outer.func) == "load_state_dict":
            edits.append(parsed.remove(statement))
        else:
            edits.append(parsed.replace(call, template.replace("{owner}", parsed.text(call.func).rpartition(".")[0])))
    if not edits:
        return program
    listed = one_line(", ".join(dict.fromkeys(files)), 100)
    mended = program.mended(names.with_import(parsed.edited(edits), "torch"), f"used random data in place of {listed}")
    return replace(mended, gap=Gap(Missing.DATA, f"needs {listed}, which the report does not give"))


def _is_available(parsed: Parsed, path: cst.BaseExpression, available: Collection[str]) -> bool:
    if "BytesIO" in parsed.source and string(path) is None:
        return True
    texts = [string(path)] if string(path) else [string(node) for node in parsed.find(cst.SimpleString)]
    return any(part in available for text in texts if text for part in PurePosixPath(text).parts)
