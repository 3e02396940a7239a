"""Train on a microcontroller, and prove that it matches CPython. See docs/api.md."""

from quietnode.base.listener import from_capture, from_receiver, listen
from quietnode.base.registry import Registry
from quietnode.base.station import Record, Station
from quietnode.board import Board
from quietnode.data import Dataset, from_arrays, read_dataset, read_test_set
from quietnode.deploy import NodeFile, load, pull
from quietnode.errors import BoardError, InputError, QuietnodeError
from quietnode.jobs import push, run, train
from quietnode.options import Options
from quietnode.outcome import Outcome
from quietnode.ports import serial_ports
from quietnode.sensing import record
from quietnode.settings import NodeSettings
from quietnode.trace import integrate
from quietnode.trained import TrainedModel
from quietnode.waveform import AdcSettings, window_features

__all__ = [
    "AdcSettings",
    "Board",
    "BoardError",
    "Dataset",
    "InputError",
    "NodeFile",
    "NodeSettings",
    "Options",
    "Outcome",
    "QuietnodeError",
    "Record",
    "Registry",
    "Station",
    "TrainedModel",
    "from_arrays",
    "from_capture",
    "from_receiver",
    "integrate",
    "listen",
    "load",
    "pull",
    "push",
    "read_dataset",
    "read_test_set",
    "record",
    "run",
    "serial_ports",
    "train",
    "window_features",
]
