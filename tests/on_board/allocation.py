"""Runs on MicroPython: every learner's path with the heap locked. SPECS comes from the host."""

import micropython

from quietcore.model import Model
from quietcore.policy import Policy, observe


def without_the_heap(model, tally):
    readings, steps = model.readings, sum(model.phases) + 5
    micropython.heap_lock()
    try:
        for step in range(steps):
            readings[0] = step * 977 % 30_000 - 15_000
            observe(tally, model.classify())
            model.learn(step % 2)
    finally:
        micropython.heap_unlock()
    return model.step == steps


print([without_the_heap(Model(spec, 4096), Policy([3, 0, 1, 1, 2, 0, 0]).tally) for spec in SPECS])
