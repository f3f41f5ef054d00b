"""Making a fork compile its graphs again, where an earlier run has left them in the worker's cache."""

import sys

SWITCHES = (("torch._inductor.config", "fx_graph_cache"), ("torch._functorch.config", "enable_autograd_cache"))


def forget_compiled_graphs() -> None:
    """Built C++ kernels still serve, since they are found by their source."""
    for module, switch in SWITCHES:
        if hasattr(sys.modules.get(module), switch):
            setattr(sys.modules[module], switch, False)
