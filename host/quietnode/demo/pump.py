"""A synthetic pump's log: healthy while it warms up, then a knock, and then a worn bearing."""

from dataclasses import replace

import numpy as np

from quietnode.data import Dataset, from_arrays

HEALTHY_ROWS = 200
_ROWS, _KNOCK_ROW, _WEAR_ROW = 360, 240, 300
#: Each reading's mean and standard deviation.
_READINGS = {"vibration_mg": (270, 6), "current_a": (1.3, 0.03), "casing_c": (40, 0.1)}


def pump_log() -> Dataset:
    means, deviations = np.transpose(list(_READINGS.values()))
    sigmas = np.random.RandomState(0).normal(size=(_ROWS, len(_READINGS)))
    sigmas[:, 2] += 0.2 * np.arange(_ROWS)
    sigmas[_KNOCK_ROW, 1] += 12
    sigmas[_WEAR_ROW:, 0] += 2.5
    is_fault = (np.arange(_ROWS) == _KNOCK_ROW) | (np.arange(_ROWS) >= _WEAR_ROW)
    values = (means + deviations * sigmas).round(3)
    return replace(from_arrays(values, features=list(_READINGS), truth=is_fault), source="pump")
