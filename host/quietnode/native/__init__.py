"""A second copy of the core, whose kernels are this computer's own machine code.

It gives the same answers some tens of times sooner, so it does the work wherever no board is being
checked. The parity check always compares a board with the ordinary `quietcore`, on CPython.
"""

import ast
import builtins
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

#: LLVM is not installed on computers that it has no build for. They run the kernels on CPython.
IS_AVAILABLE = find_spec("llvmlite") is not None


@cache
def core_module(name: str) -> Any:
    """The quick copy of a module of `quietcore`."""
    spec = find_spec(name)
    if not spec or not spec.origin:
        raise ImportError(f"no module named {name!r}")
    module, tree = ModuleType(name), ast.parse(Path(spec.origin).read_text("utf-8"))
    scope = vars(module)
    scope["__builtins__"] = vars(builtins) | {"__import__": _import}
    exec(compile(tree, spec.origin, "exec"), scope)
    kernels = [one for one in tree.body if isinstance(one, ast.FunctionDef) and _is_kernel(one)]
    if kernels and IS_AVAILABLE:
        from quietnode.native.compiler import compile_kernels

        scope |= compile_kernels(kernels, scope)
    return module


def _is_kernel(statement: Any) -> bool:
    decorators = map(ast.unparse, statement.decorator_list)
    # A viper function that takes objects needs an interpreter around it.
    return "micropython.viper" in decorators and not any(
        ast.unparse(parameter.annotation) == "object" for parameter in statement.args.args
    )


def _import(
    name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0
) -> Any:
    if name.partition(".")[0] != "quietcore":
        return __import__(name, scope, local, names, level)
    module = core_module(name)
    for child in names:
        if not hasattr(module, child):
            setattr(module, child, core_module(f"{name}.{child}"))
    return module
