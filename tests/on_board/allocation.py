"""Runs on MicroPython: every learner's path with the heap locked. SPECS comes from the host."""

import micropython

from quietcore.model import Model
from quietcore.policy import Policy, observe
from quietcore.reservoir import Reservoir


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


def rehearse_without_the_heap(model):
    reservoir = Reservoir(model)
    micropython.heap_lock()
    try:
        for step in range(9):
            reservoir.learn(step % 2)
    finally:
        micropython.heap_unlock()
    return model.step == 4 * 9


assert rehearse_without_the_heap(Model(SPECS[2], 4096))
print([without_the_heap(Model(spec, 4096), Policy([3, 0, 1, 1, 2, 0, 0]).tally) for spec in SPECS])
