"""Compiles viper kernels with LLVM, as functions that take the same integers and buffers.

A kernel keeps every value within 32 bits, so 64-bit arithmetic gives the same results and can also
hold an address. Like a board, the code checks no bounds.
"""

import ast
import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llvmlite import binding, ir

_WORD, _C_INT = ir.IntType(64), ir.IntType(32)
_POINTER_BITS = {"ptr8": 8, "ptr16": 16, "ptr32": 32}
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    # Only constants are divided, and none is negative.
    ast.FloorDiv: "udiv",
    ast.LShift: "shl",
    ast.RShift: "ashr",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
}
_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
# CPython's Py_buffer fits in this many words, and starts with the buffer's address.
_VIEW_WORDS = 12

# An engine frees its machine code when it is collected.
_engines: list[Any] = []


def compile_kernels(
    kernels: Sequence[ast.FunctionDef], constants: Mapping[str, Any]
) -> dict[str, Callable[..., int]]:
    """`constants` holds the global names of the kernels' module."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine()
    module = ir.Module()
    for kernel in kernels:
        _Kernel(module, kernel, constants)
    code = binding.parse_assembly(str(module))
    code.verify()
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(1))
    passes.getModulePassManager().run(code, passes)
    engine = binding.create_mcjit_compiler(code, machine)
    engine.finalize_object()
    _engines.append(engine)
    return {
        kernel.name: ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.py_object] * len(kernel.args.args))(
            engine.get_function_address(kernel.name)
        )
        for kernel in kernels
    }


class _Kernel:
    """Adds one function to `module`. It unboxes its own arguments, as ctypes is slow to."""

    def __init__(self, module: Any, kernel: ast.FunctionDef, constants: Mapping[str, Any]) -> None:
        signature = ir.FunctionType(_WORD, [_WORD] * len(kernel.args.args))
        function = ir.Function(module, signature, kernel.name)
        self._code = code = ir.IRBuilder(function.append_basic_block())
        self._constants = constants
        self._locals: dict[str, Any] = {}
        #: The size of the elements that each pointer variable points to.
        self._bits: dict[str, int] = {}
        #: Where `continue` and `break` lead in each open loop.
        self._loops: list[tuple[Any, Any]] = []
        self._views: list[Any] = []
        for parameter, boxed in zip(kernel.args.args, function.args, strict=True):
            self._unbox(parameter, boxed)
        self._run(kernel.body)
        code.unreachable()

    def _unbox(self, parameter: Any, boxed: Any) -> None:
        code, kind = self._code, parameter.annotation.id
        if kind == "int":
            self._assign(parameter.arg, self._call_python("PyLong_AsLongLong", _WORD, boxed))
            return
        self._bits[parameter.arg] = _POINTER_BITS[kind]
        view = self._allocate(_VIEW_WORDS)
        address = code.ptrtoint(view, _WORD)
        failed = self._call_python("PyObject_GetBuffer", _C_INT, boxed, address, _C_INT(0))
        with code.if_then(code.icmp_signed("!=", failed, _C_INT(0))):
            # ctypes raises the TypeError that CPython has set.
            self._return(_WORD(0))
        self._views.append(address)
        self._assign(parameter.arg, code.load(view))

    def _call_python(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        address = ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
        function = self._code.inttoptr(_WORD(address), signature.as_pointer())
        return self._code.call(function, arguments)

    def _return(self, value: Any) -> None:
        for view in self._views:
            self._call_python("PyBuffer_Release", ir.VoidType(), view)
        self._code.ret(value)

    def _allocate(self, words: int = 1) -> Any:
        with self._code.goto_entry_block():
            return self._code.alloca(_WORD, words)

    def _assign(self, name: str, value: Any) -> None:
        if name not in self._locals:
            self._locals[name] = self._allocate()
        self._code.store(value, self._locals[name])

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        code = self._code
        for statement in statements:
            match statement:
                case ast.Expr(ast.Constant()):
                    pass
                case ast.Assign(targets, source):
                    value = self._value(source)
                    for target in targets:
                        self._store(target, value, source)
                case ast.AugAssign(target, operator, source):
                    self._store(target, self._value(ast.BinOp(target, operator, source)), source)
                case ast.If(test, body, otherwise):
                    with code.if_else(self._truth(test)) as branches:
                        for branch, block in zip(branches, (body, otherwise), strict=True):
                            with branch:
                                self._run(block)
                case ast.While(test, body, []):
                    self._loop(test, body)
                case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), body, []):
                    self._count(name, bounds, body)
                case ast.Continue() | ast.Break():
                    code.branch(self._loops[-1][isinstance(statement, ast.Break)])
                case ast.Return(ast.expr() as result):
                    self._return(self._value(result))
                case _:
                    raise SyntaxError(f"a kernel cannot hold `{ast.unparse(statement)}`")
            if code.block.is_terminated:
                code.position_at_end(code.append_basic_block())

    def _loop(self, test: ast.expr, body: Sequence[ast.stmt]) -> None:
        code = self._code
        top, inside, after = (code.append_basic_block() for _ in range(3))
        code.branch(top)
        code.position_at_end(top)
        code.cbranch(self._truth(test), inside, after)
        code.position_at_end(inside)
        self._loops.append((top, after))
        self._run(body)
        self._loops.pop()
        code.branch(top)
        code.position_at_end(after)

    def _count(self, name: str, bounds: list[ast.expr], body: list[ast.stmt]) -> None:
        """A `for` over a rising range, as a `while` over hidden variables."""
        values = [self._value(bound) for bound in bounds]
        values = [_WORD(0), *values] if len(values) == 1 else values
        at, stop, step = (f"__{part}{len(self._loops)}" for part in ("at", "stop", "step"))
        for hidden, value in zip((at, stop, step), [*values, _WORD(1)], strict=False):
            self._assign(hidden, value)
        advance = ast.parse(f"{name} = {at}; {at} += {step}").body
        self._loop(ast.parse(f"{at} < {stop}", mode="eval").body, advance + body)

    def _store(self, target: ast.expr, value: Any, source: ast.expr) -> None:
        if not isinstance(target, ast.Name):
            element = self._element(target)
            self._code.store(self._code.trunc(value, element.type.pointee), element)
            return
        match source:
            case ast.Call(ast.Name(kind)) if kind in _POINTER_BITS:
                self._bits[target.id] = _POINTER_BITS[kind]
        self._assign(target.id, value)

    def _element(self, subscript: Any) -> Any:
        kind = ir.IntType(self._bits[subscript.value.id])
        start = self._code.inttoptr(self._value(subscript.value), kind.as_pointer())
        return self._code.gep(start, [self._value(subscript.slice)])

    def _truth(self, node: ast.expr) -> Any:
        return self._code.icmp_signed("!=", self._value(node), _WORD(0))

    def _value(self, node: ast.expr) -> Any:
        code = self._code
        match node:
            case ast.Constant(int(number)):
                return _WORD(int(number))
            case ast.Name(name) if name in self._locals:
                return code.load(self._locals[name])
            case ast.Name(name):
                return _WORD(self._constants[name])
            case ast.NamedExpr(target, source):
                self._store(target, self._value(source), source)
                return self._value(target)
            case ast.Subscript():
                word = code.load(self._element(node))
                return code.sext(word, _WORD) if word.type.width == 32 else code.zext(word, _WORD)
            case ast.Call(ast.Name(kind), [source]) if kind in ("int", "uint", *_POINTER_BITS):
                return self._value(source)
            case ast.UnaryOp(ast.USub(), source):
                return code.neg(self._value(source))
            case ast.UnaryOp(ast.Not(), source):
                return code.zext(code.not_(self._truth(source)), _WORD)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                operate = getattr(code, _OPERATORS[type(operator)])
                return operate(self._value(left), self._value(right))
            case ast.Compare(left, [operator], [right]):
                sides = self._value(left), self._value(right)
                return code.zext(code.icmp_signed(_COMPARISONS[type(operator)], *sides), _WORD)
            case ast.BoolOp(operator, [first, *others]):
                # Viper allows these only as conditions, so only their truth matters.
                rest = ast.BoolOp(operator, others) if len(others) > 1 else others[0]
                is_and = isinstance(operator, ast.And)
                sides = (rest, ast.Constant(0)) if is_and else (ast.Constant(1), rest)
                return self._value(ast.IfExp(first, *sides))
            case ast.IfExp(test, chosen, otherwise):
                result = self._allocate()
                with code.if_else(self._truth(test)) as branches:
                    for branch, source in zip(branches, (chosen, otherwise), strict=True):
                        with branch:
                            code.store(self._value(source), result)
                return code.load(result)
        raise SyntaxError(f"a kernel cannot hold `{ast.unparse(node)}`")
