"""The array in a NumPy .npy file."""

import io
import math
import warnings
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from quietnode.errors import InputError

#: Booleans, integers, floats, text and dates.
_PLAIN_KINDS = "biufUM"


def load_array(source: str, content: bytes) -> NDArray:
    """A two-dimensional array, or a one-dimensional one with named fields."""
    file = io.BytesIO(content)
    try:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):
            shape, _, dtype = read_header(file)
            _check_form(source, shape, dtype)
            # np.load allocates whatever the header claims before it reads.
            if not 0 < math.prod(shape) * dtype.itemsize <= len(content) - file.tell():
                raise ValueError("the header does not describe the data")
            values: NDArray = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise InputError(
            f"{source}: an empty, damaged or cut .npy file; write it again with numpy.save"
        ) from error
    return values if dtype.names else values.reshape(len(values), -1)


def _check_form(source: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    types = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    if any(each.kind not in _PLAIN_KINDS for each in types):
        raise InputError(
            f"{source}: holds Python objects, bytes or complex numbers; save an array of floats"
        )
    if len(shape) not in ((1,) if dtype.names else (1, 2)):
        raise InputError(f"{source}: an array of shape {shape}; reshape it to (rows, columns)")
