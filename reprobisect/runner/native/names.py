"""From the name of a symbol to that of a function which a person would look for."""

import re
from functools import lru_cache

_MOST_LETTERS = 20_000
# They only hand a call on, or an error back.
_PLUMBING = re.compile(
    "|".join(
        (
            r"(?:std|__gnu_cxx|__cxxabiv1|pybind11)::|operator (?:new|delete)",
            r"c10::(?:impl|detail|guts|function_ref|Dispatcher|\w*KernelFunction|BoxedKernel|\w*OperatorHandle)\b",
            r"c10::(?:callUnboxed|\w*Error\b|Sym(?:Int|Bool|Float)::|intrusive_ptr)",
            r"at::(?:_ops|redispatch|internal|impl|cpu|cuda|composite\w+|autocast|\w+_DECLARE_DISPATCH_type)::",
            r"at::(?:meta::(?!structured_)|wrapper_|structured_\w+::|Tensor::|parallel_(?:for|reduce)$)",
            r"at::TensorIteratorBase::(?:\w*for_each|loop_2d|parallel_reduce|foreach_reduced)",
            r"at::native::(?:DispatchStub|cpu_(?:serial_)?kernel|\w*[lL]oop(?:2d)?\b|binary_kernel_reduce)",
            r"torch::(?:\w*VariableType|ADInplaceOrView|TraceType|Python\w+|impl|detail|FunctionSignature)::",
            r"torch::autograd::(?:\w*VariableType::|[\w:]*Engine::|Node::|THP|dispatch_|\w*[fF]allback|call_function)",
            r"torch::(?:autograd::TypeError_to_NotImplemented_|handle_torch_function)",
            r"torch::(?:\w+Error|jit::(?:invokeOperator|_get_operation|_maybe_handle|initJITBindings))",
            r"(?:\w+::)*(?:ConcretePyInterpreterVTable::|torchDispatchFromTensorImpl)",
            r"_?THP|python_error|_GLOBAL__|__static_init|dynamo_|\w*[fF]allback$",
        )
    )
)
_NO_PART_OF_A_NAME = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]|\b(?:DEFAULT|AVX2|AVX512|VSX|SVE\d*)::")
_TOKEN = re.compile(r"operator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|->|[<>()]|'lambda\d*'|[^<>()'o-]+|.")


@lru_cache(maxsize=4096)
def function_of(symbol: str) -> str | None:
    """Without its types. A lambda goes by the function in which it is written. None for plumbing.

    A kernel's body is mostly inlined into some loop or wrapper, whose template arguments are all that name it.
    """
    whole, *inside = _functions_in(demangled(symbol))
    return next((name for name in (whole, *inside) if name and not _PLUMBING.match(name)), None)


def plain_name(symbol: str) -> str:
    """Of plumbing too."""
    return function_of(symbol) or _functions_in(demangled(symbol))[0]


def demangled(symbol: str) -> str:
    import pycxxfilt

    name = symbol[:_MOST_LETTERS].partition(".")[0]  # A copy that the compiler has made has a suffix.
    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


def _functions_in(text: str) -> list[str]:
    """The function itself, and then those that its template arguments name."""
    text = _NO_PART_OF_A_NAME.sub("", text)
    levels, own, inside = [""], None, []
    for token in _TOKEN.findall(text):
        if token in "<(":
            name = re.split(r"[ ,&*](?<!operator.)", levels[-1])[-1]
            if token == "(" and len(levels) == 1:
                own = own or name
            elif token == "(" and "::" in name and not name.startswith("::") and "'" not in name:
                inside.append(name)
            levels.append("")
        elif token in ">)":
            levels = levels[:-1] or [""]
        else:
            levels[-1] += token
    return [own or levels[0].strip(), *inside]
