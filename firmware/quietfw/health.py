"""What the node checks before it trusts itself with a model."""

import gc

from quietcore import selftest
from quietcore.spec import Spec
from quietcore.viper import const
from quietfw.build import ANSWERS

# Kept back from any model: for a learner's code, frames, files and packets.
_RESERVE_BYTES = const(12_000)

_passed = set()


def test_kernels(group: int) -> None:
    """Run a group's known-answer tests, once per boot."""
    if group in _passed:
        return
    for case, setup, answer in ANSWERS:
        if case == group and selftest.exercise(group, setup) != answer:
            raise RuntimeError(f"kernel group {group} failed its known-answer test")
    _passed.add(group)


def room_for(packed_spec: bytes) -> int:
    """Test the kernels that a model will use; return how many bytes it may take."""
    spec = Spec(packed_spec)
    test_kernels(spec.kind)
    if spec.template:
        test_kernels(selftest.FILTER)
    return spare_bytes()


def spare_bytes() -> int:
    return max(0, free_bytes() - _RESERVE_BYTES)


def free_bytes() -> int:
    gc.collect()
    return gc.mem_free()
