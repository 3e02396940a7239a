"""Runs on MicroPython: the deployed node's heap, after each count of samples in COUNTS."""

import gc

from quietfw.node import Node

node = Node()
node._start_field()
field = node._field
# Flat out, with the duty cycle still counted in samples.
field._period_ms = 0
in_use, done = [0] * len(COUNTS), 0
for index in range(len(COUNTS)):
    while done < COUNTS[index]:
        node.step()
        done += 1
    gc.collect()
    in_use[index] = gc.mem_alloc()
errors = field._writer.sensor_errors + field._writer.radio_errors
import quietfw.server  # noqa: E402, F401

gc.collect()
print(
    {
        "serving": gc.mem_alloc(),
        "heap": in_use,
        "packets": field._identity.upcoming % 4096,
        "errors": errors,
    }
)
node.stop_field()
