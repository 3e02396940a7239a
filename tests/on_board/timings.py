"""Runs on MicroPython: cycles of what no command times. The host sets the capitals."""

import gc
import math
import time
from array import array

import machine

from quietcore.packet import PacketWriter
from quietcore.policy import Policy, observe
from quietcore.window import Window
from quietfw import store

model = store.read_model(store.MODEL)
som, features = model.learner, model.spec.features


def cycles(action):
    total = 0
    for row in ROWS:
        model.readings[:features] = array("i", row)
        model.prepare()
        gc.collect()
        start = time.ticks_us()
        action()
        total += time.ticks_diff(time.ticks_us(), start)
    return total // len(ROWS) * (machine.freq() // 1_000_000)


class Address:
    """The stand-in for viper's pointers needs an item size, which this port's memoryview lacks."""

    def __init__(self, buffer):
        self.words = memoryview(buffer)

    def __radd__(self, size):
        return self.words[size >> 1 :]


scope = {}
exec(SEARCH, scope)
scope["uint"] = Address
as_bytecode = scope[KERNEL]
found = {"bytecode": cycles(lambda: as_bytecode(0, 0, som.state, som.sample, som._search))}

weights = [[som.state[n * som.stride + f] / 65520 for f in range(features)] for n in range(64)]


def float_gaussian_step(rate=0.5, sigma=1.5):
    sample = [som.sample[feature] / 65520 for feature in range(features)]
    best, winner = 1e30, 0
    for neuron, row in enumerate(weights):
        distance = 0.0
        for feature in range(features):
            difference = sample[feature] - row[feature]
            distance += difference * difference
        if distance < best:
            best, winner = distance, neuron
    for neuron, row in enumerate(weights):
        across, down = neuron % 8 - winner % 8, neuron // 8 - winner // 8
        pull = rate * math.exp(-(across * across + down * down) / (2 * sigma * sigma))
        for feature in range(features):
            row[feature] += pull * (sample[feature] - row[feature])


found["float"] = cycles(float_gaussian_step)

window, measured = Window(WINDOW), array("i", range(9))
for at in range(len(window.samples)):
    window.samples[at] = int(2048 + 1000 * math.sin(at * math.pi / 16))
found["window"] = cycles(lambda: window.measure(measured))

policy, writer = Policy([60, 0, 1, 0, 8, 0, 0]), PacketWriter(1, bytes(32))
observe(policy.tally, 4)
found["packet"] = cycles(lambda: writer.pack(policy, 0, 0))
print(found)
