"""Where a program leaves eager mode, and how to make it stay there or take another backend."""

from collections.abc import Collection, Iterator
from typing import Literal

import libcst as cst
from msgspec import Struct

from reprobisect.model import Mode
from reprobisect.rewrite import names
from reprobisect.rewrite.parsed import (
    Edit,
    Parsed,
    argument,
    argument_text,
    called,
    last_name,
    string,
    with_arguments,
    with_keywords,
)

Form = Literal["wraps", "configures", "traces", "exports", "converts", "in_place"]
"""How a site is called:

wraps       `site(subject, **options)` or `site(**options)(subject)`, and gives a callable
configures  `site(option)(subject)`
traces      `site(subject, inputs)`, and gives a callable
exports     `site(subject, args, kwargs)`, and gives something to take a module from
converts    `site(subject, inputs=specifications)`
in_place    `subject.site(**options)`
"""

_SITES: dict[str, tuple[str, Form]] = {
    "torch.compile": (Mode.COMPILE, "wraps"),
    "torch._dynamo.optimize": (Mode.COMPILE, "configures"),
    "torch.jit.script": (Mode.SCRIPT, "wraps"),
    "torch.jit._script.script": (Mode.SCRIPT, "wraps"),
    "torch.jit.trace": (Mode.SCRIPT, "traces"),
    "torch.export.export": (Mode.EXPORT, "exports"),
    "torch.export.export_for_training": (Mode.EXPORT, "exports"),
    "torch.export._trace._export": (Mode.EXPORT, "exports"),
    "torch._export.export": (Mode.EXPORT, "exports"),
    "torch._export.capture_pre_autograd_graph": (Mode.EXPORT, "traces"),
    "torch_tensorrt.compile": (Mode.TENSORRT, "converts"),
    "torch_tensorrt.ts.compile": (Mode.TENSORRT, "converts"),
    "torch_tensorrt.dynamo.compile": (Mode.TENSORRT, "converts"),
    "torch.onnx.export": ("onnx", "exports"),
    "torch._export.aot_compile": ("aotinductor", "exports"),
}
# These take an exported program, so the subject is found at the export before them.
_AFTER_EXPORT = ("torch._inductor.aoti_compile_and_package", "torch._inductor.aot_compile")
_LATEST_FIRST = (Mode.TENSORRT, "aotinductor", "onnx", Mode.EXPORT, Mode.COMPILE, Mode.SCRIPT)


class Site(Struct, frozen=True):
    mode: str
    form: Form
    name: cst.BaseExpression
    """The node that names the entry point, such as `torch.compile`."""
    call: cst.Call | None
    """None for a bare decorator, or where the entry point is passed on."""


def find_sites(program: Parsed) -> list[Site]:
    return list(_sites(program))


def _sites(program: Parsed) -> Iterator[Site]:
    for node in program.walk():
        parent = program.parent(node)
        if not isinstance(node, cst.Name | cst.Attribute) or isinstance(parent, cst.Attribute | cst.ImportAlias):
            continue
        if isinstance(parent, cst.ImportFrom | cst.AsName) or (isinstance(parent, cst.Arg) and parent.keyword is node):
            continue
        call = parent if isinstance(parent, cst.Call) and parent.func is node else None
        if found := _SITES.get(program.dotted(node)):
            backend = string(argument(call, None, "backend")) if call else None
            yield Site(Mode.TENSORRT if "tensorrt" in (backend or "") else found[0], found[1], node, call)
        elif call and isinstance(node, cst.Attribute) and _compiles_in_place(program, node, call):
            yield Site(Mode.COMPILE, "in_place", node, call)


def _compiles_in_place(program: Parsed, method: cst.Attribute, call: cst.Call) -> bool:
    is_library = program.text(method.value).partition(".")[0] in program.imported
    return last_name(method) == "compile" and not is_library and called(program.statement(call)) is call


def sites_on(program: Parsed, sites: Collection[Site], lines: Collection[int]) -> list[Site]:
    return [site for site in sites if any(line in program.lines(site.call or site.name) for line in lines)]


def reported_mode(program: Parsed, failing_lines: Collection[int] = ()) -> str:
    """The mode in which the program is written: that of the failing statement, else the last of a pipeline."""
    sites = find_sites(program)
    modes = {site.mode for site in sites_on(program, sites, failing_lines)}
    if not modes:
        modes = {site.mode for site in sites}
        if any(program.dotted(call.func) in _AFTER_EXPORT for call in program.find(cst.Call)):
            modes.add("aotinductor")
    return next((mode for mode in _LATEST_FIRST if mode in modes), Mode.EAGER)


def redirect(program: Parsed, sites: Collection[Site]) -> str:
    """Send each site to the function `_site_<form>`, which the caller defines."""
    edits: list[Edit] = []
    for site in sites:
        if site.form == "in_place" and isinstance(site.name, cst.Attribute) and site.call:
            options = [argument_text(program, arg) for arg in site.call.args if arg.keyword]
            edits.append(
                program.replace(site.call, f"_site_in_place({', '.join([program.text(site.name.value), *options])})")
            )
        elif site.form == "converts" and site.call:
            subject = argument(site.call, 0, "module", "exported_program")
            inputs = _tensors_for(program, argument(site.call, None, "inputs", "arg_inputs") or argument(site.call, 1))
            edits.append(program.replace(site.call, f"_site_traces({program.text(subject or site.name)}, {inputs})"))
        else:
            edits.append(program.replace(site.name, f"_site_{site.form}"))
    if any(site.mode == Mode.TENSORRT for site in sites):
        imports = (node for node in program.walk() if isinstance(node, cst.Import | cst.ImportFrom))
        edits += [program.remove(program.statement(node)) for node in imports if "tensorrt" in program.text(node)]
    return program.edited(edits)


def _tensors_for(program: Parsed, inputs: cst.BaseExpression | None) -> str:
    """Torch-TensorRT takes descriptions of inputs in place of tensors."""
    if inputs is None:
        return "None"
    edits = []
    for call in program.find(cst.Call, inputs):
        shape = argument(call, 0, "shape", "opt_shape")
        if program.dotted(call.func) == "torch_tensorrt.Input" and shape:
            dtype = argument(call, None, "dtype")
            cast = f".to({program.text(dtype)})" if dtype else ""
            edits.append(program.replace(call, f"torch.randn({program.text(shape)}){cast}"))
    start, end = program.span(inputs)
    return f"tuple({program.edited([Edit(0, start, ''), *edits, Edit(end, len(program.source), '')])})"


_EAGER = """\
def _site_wraps(subject=None, *options, **named):
    return _site_wraps if subject is None else subject
def _site_configures(*options, **named):
    return _site_wraps
def _site_in_place(subject, **named):
    pass
def _site_traces(subject, example_inputs=None, *options, example_kwarg_inputs=None, **named):
    if example_inputs is not None or example_kwarg_inputs:
        inputs = () if example_inputs is None else example_inputs
        subject(*(inputs if isinstance(inputs, (tuple, list)) else [inputs]), **(example_kwarg_inputs or {}))
    return subject
class _site_exports:
    def __init__(self, mod, args=(), kwargs=None, *options, **named):
        mod(*(args if isinstance(args, (tuple, list)) else [args]), **(kwargs if isinstance(kwargs, dict) else {}))
        self.module = lambda *options, **named: mod
    def __getattr__(self, name):
        raise SystemExit(0)
"""


def subject_sites(program: Parsed, failing_lines: Collection[int]) -> list[Site]:
    """The sites to replace when the program changes mode.

    An export that fails may work on the result of an earlier one, which must then stay.
    """
    sites = find_sites(program)
    failing = [site for site in sites_on(program, sites, failing_lines) if site.form == "exports"]
    return failing or sites


def in_eager(program: Parsed, failing_lines: Collection[int] = ()) -> str:
    """The same program with its subject run as plain Python. It ends early where it needs more of an export."""
    sites = subject_sites(program, failing_lines)
    return names.prepend(redirect(program, sites), _EAGER) if sites else program.source


def watches_compiler(program: Parsed) -> bool:
    """It counts graphs or has a backend of its own, so in eager its checks would look at nothing."""
    backends = (argument(site.call, None, "backend") for site in find_sites(program) if site.call)
    looks = (program.dotted(node) for node in program.find(cst.Attribute))
    return any(
        isinstance(backend, cst.Name | cst.Call) and not _is_a_name(program, backend) for backend in backends
    ) or any(
        name.startswith(
            ("torch._dynamo.testing", "torch._dynamo.utils", "torch._inductor.utils", "torch._inductor.metrics")
        )
        or name.endswith((".graph", ".code"))
        for name in looks
    )


def _is_a_name(program: Parsed, backend: cst.BaseExpression) -> bool:
    """A variable that is no function or object of the program's own most likely holds a backend's name."""
    made = [node.name for node in program.find(cst.FunctionDef)]
    made += [node.targets[0].target for node in program.find(cst.Assign) if isinstance(node.value, cst.Call)]  # type: ignore[misc]
    return isinstance(backend, cst.Name) and backend.value not in map(last_name, made)


def with_entry(program: Parsed, mode: str) -> str:
    """With that mode's entry point at each site that wraps, where the mode has one."""
    entry = {"compile": "torch.compile", "script": "torch.jit.script"}.get(mode)
    others = [site for site in find_sites(program) if entry and site.form == "wraps" and site.mode != mode]
    return program.edited(program.replace(site.name, str(entry)) for site in others)


def requiring_engine(program: Parsed) -> str:
    """A Torch-TensorRT program that hands what it built to `_require_engine`, which the caller defines."""
    direct = [
        site.call
        for site in find_sites(program)
        if site.form == "converts" and site.call and "torch_compile" not in program.text(site.call)
    ]
    source = program.edited(edit for call in direct for edit in program.surround(call, "_require_engine(", ")"))
    return source if direct else f"{source}_require_engine()\n"


def backend_of(program: Parsed) -> str | None:
    """The backend that every `torch.compile` in the program uses, if they agree and it is spelled out."""
    backends = set()
    for site in find_sites(program):
        if site.mode == Mode.COMPILE:
            given = site.call and argument(site.call, 0 if site.form == "configures" else None, "backend")
            backends.add("inductor" if given is None else string(given))
    return backends.pop() if len(backends) == 1 else None


def with_backend(program: Parsed, backend: str) -> str:
    """Inductor's own options go, since other backends reject them."""
    edits = []
    for site in find_sites(program):
        if site.mode != Mode.COMPILE:
            continue
        if site.call is None:
            if isinstance(program.parent(site.name), cst.Decorator):
                edits += program.surround(site.name, "", f'(backend="{backend}")')
        elif site.form == "configures":
            edits.append(with_arguments(program, site.call, [f'"{backend}"']))
        else:
            dropped = dict.fromkeys(() if backend == "inductor" else ("mode", "options"))
            edits.append(with_keywords(program, site.call, {**dropped, "backend": f'"{backend}"'}))
    return program.edited(edits)
