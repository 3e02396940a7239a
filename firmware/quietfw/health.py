"""What the node checks before it trusts itself with a model."""

import gc
import sys

from quietcore.model import plan_learner
from quietcore.spec import FILTER, Spec
from quietcore.viper import const

# Kept back from any model: for a filter, frames, files and packets.
_RESERVE_BYTES = const(12_000)

_passed = set()


def test_kernels(group: int) -> None:
    """Run a group's known-answer tests, once per boot, and free the modules that only they need."""
    if group in _passed:
        return
    in_use = set(sys.modules)
    from quietcore.selftest import exercise
    from quietfw.build import ANSWERS

    for case, setup, answer in ANSWERS:
        if case == group and exercise(group, setup) != answer:
            raise RuntimeError(f"kernel group {group} failed its known-answer test")
    _passed.add(group)
    for module in set(sys.modules) - in_use:
        del sys.modules[module]
        package, name = module.split(".")
        delattr(sys.modules[package], name)


def room_for(packed_spec: bytes, learns: bool = True) -> int:
    """Load and test the code that a model will use; return how many bytes it may take."""
    spec = Spec(packed_spec)
    plan_learner(spec, learns)
    test_kernels(spec.kind)
    if spec.template:
        test_kernels(FILTER)
    return spare_bytes()


def spare_bytes() -> int:
    return max(0, free_bytes() - _RESERVE_BYTES)


def free_bytes() -> int:
    gc.collect()
    return gc.mem_free()
