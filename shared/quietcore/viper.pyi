from collections.abc import Callable
from typing import Any, TypeVar

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])

class micropython:  # noqa: N801
    @staticmethod
    def viper(kernel: _Kernel) -> _Kernel: ...
    @staticmethod
    def native(function: _Kernel) -> _Kernel: ...

def const(value: int) -> int: ...

# Each is both an annotation and a cast, which only Any can express.
uint: Any
ptr8: Any
ptr16: Any
ptr32: Any
