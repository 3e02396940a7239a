"""Flags that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from quietcore.som import MAX_SIDE
from quietcore.spec import MAX_SEED
from quietnode import options as model
from quietnode.board import Board
from quietnode.cli.terminal import progress_bar
from quietnode.energy import DEFAULT_BATTERY_WH
from quietnode.profiles import BOARDS, RADIOS
from quietnode.settings import MODEMS

Flags = dict[str, Any]
FILE = click.Path(path_type=Path, readable=False)


class Number(click.FloatRange):
    """FloatRange alone lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is no number", param, ctx)


def _size(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    if len(sides) != 2 or not all(side.strip().isdecimal() for side in sides):
        raise ValueError(f"{text!r} is not a width and height, such as 8x8")
    return int(sides[0]), int(sides[1])


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def _pairs(text: str) -> tuple[tuple[str, ...], ...]:
    pairs = tuple(tuple(name.strip() for name in pair.split(":")) for pair in _names(text))
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{text!r} is not a list of pairs, such as A:B,C:D")
    return pairs


def _orders(text: str) -> tuple[int, ...]:
    return tuple(map(int, _names(text)))


class FlagGroup:
    """A decorator that adds some flags, and then picks their values out again."""

    def __init__(self, *flags: click.Option) -> None:
        self._flags = flags

    def __call__(self, command: click.Command) -> click.Command:
        command.params += self._flags
        return command

    def given(self, flags: Flags) -> Flags:
        """Those that the user set; the rest keep the API's defaults."""
        names = (str(flag.name) for flag in self._flags)
        return {name: flags[name] for name in names if flags[name] not in (None, ())}


def _flag(
    names: str, kind: Callable[[str], Any] | click.ParamType | None, text: str, **more: Any
) -> click.Option:
    if kind is None:
        return click.Option(names.split(), is_flag=True, default=None, help=text)
    return click.Option(names.split(), type=kind, help=text, **more)


BOARD = FlagGroup(
    _flag(
        "--port -p",
        str,
        "sim (default), emu, a serial device or a pyserial URL.",
        envvar="QUIETNODE_PORT",
    ),
    _flag("--image", FILE, "MicroPython's RPI_PICO .uf2, for emu."),
    _flag("--board profile", str, f"Board file: {', '.join(BOARDS)} or a .toml. Default: by chip."),
    _flag(
        "--timeout timeout_s",
        Number(0.5, 600),
        "Seconds to wait for an answer. Default: 4; 40 on emu.",
    ),
)
MISSING = FlagGroup(
    _flag(
        "--missing", str, "A value that marks a gap, such as -200. May be repeated.", multiple=True
    ),
)
DATA = FlagGroup(
    _flag("--label", str, "The column to predict. Default: one so named, or else the last."),
    _flag("--no-label", None, "Learn without labels; the result is the winning neuron."),
    _flag("--features", _names, "Use only these columns.", metavar="A,B"),
    _flag("--task", click.Choice(("auto", "classes", "value")), "What the label is."),
)
MODEL = FlagGroup(
    _flag("--model", click.Choice(model.MODELS), "The learner. Default: som."),
    _flag("--epochs", click.IntRange(1), "Passes over the rows. Default: by their number."),
    _flag("--seed", click.IntRange(0, MAX_SEED), "Default: 0."),
    _flag("--map", _size, "SOM: its size. Default: 8x8.", metavar="WxH"),
    _flag("--init", click.Choice(model.INITS), "SOM: first weights. Default: samples."),
    _flag("--topology", click.Choice(tuple(model.TOPOLOGIES)), "SOM. Default: rect8."),
    _flag(
        "--neighbourhood", click.Choice(tuple(model.NEIGHBOURHOODS)), "SOM. Default: triangular."
    ),
    _flag("--radius", Number(0, MAX_SIDE), "SOM: first radius. Default: half the longer side."),
    _flag("--final-radius", Number(0, MAX_SIDE), "SOM. Default: 0; 0.25 draws a smoother map."),
    _flag("--rule", click.Choice(model.RULES), "ALM. Default: additive."),
    _flag("--pairs", _pairs, "ALM: inputs that interact.", metavar="A:B,C:D"),
    _flag("--nodes", int, "ALM: cells along a unit's input."),
    _flag("--partitions", int, "ALM: partitions of its partner."),
    _flag("--drop", int, "ALM: width of the ink drop."),
    _flag("--alpha", click.IntRange(1, 256), "ALM: learning rate, in 256ths."),
    _flag("--filter", str, "Filter each row as a frame: edges, fill, dilate or a .toml."),
    _flag("--frame", _size, "The frame's size. Default: square.", metavar="WxH"),
)
POLICY = FlagGroup(
    _flag("--period", float, "Seconds between samples. Default: 60."),
    _flag("--radio", str, f"{', '.join(RADIOS)} or a .toml. Default: lora-sf7."),
    _flag("--heartbeat", int, "Send at least every so many samples. Default: 60."),
    _flag("--deadband", float, "Send a quantity when it moves more. Default: 2% of its range."),
    _flag("--debounce", int, "Samples that a change must last. Default: 1."),
    _flag("--latency", float, "Seconds that a change may wait to share a packet. Default: 0."),
    _flag("--duty-cycle", float, "Share of time on air, such as 0.01. Default: the radio's."),
)
BATTERY = FlagGroup(
    _flag("--battery-wh", Number(1e-3, 1e6), f"For battery life. Default: {DEFAULT_BATTERY_WH}."),
)
WINDOW = FlagGroup(
    _flag("--rate rate_hz", int, "ADC samples a second. A node's default: 1600."),
    _flag("--window", int, "ADC samples in a window. Default: 128."),
    _flag("--fundamental fundamental_hz", float, "In Hz. Default: 50."),
    _flag("--harmonics", _orders, "Default: 1,3,5,7.", metavar="N,N"),
)
NODE = FlagGroup(
    _flag("--sensor", str, "adc, a plug-in's .py file, or none."),
    _flag("--modem", click.Choice(MODEMS), "What sends the packets. Default: uart."),
    _flag("--modem-baud", int, "UART modem. Default: 9600."),
    _flag("--frequency-mhz", float, "LoRa modems."),
    _flag("--channel", int, "ESP-NOW. Default: 1."),
    _flag("--learn/--no-learn", None, "Go on learning in the field."),
    _flag("--save-hours", float, "Hours between saves of what was learned. Default: 6."),
    _flag("--markers/--no-markers", None, "Raise pins while computing and transmitting."),
    _flag("--sleep/--no-sleep", None, "Light sleep between samples. Default: on."),
)
OUTPUT = FlagGroup(
    _flag("--save", FILE, "Write the model to this file."),
    _flag("--predictions", FILE, "Write each test row's result to this CSV file."),
    _flag("--report", FILE, "Write an HTML report."),
)
JSON = FlagGroup(_flag("--json", None, "Print JSON instead of text."))


def board_from(flags: Flags) -> Board:
    return Board(**BOARD.given(flags), progress=progress_bar)


def named_files(flags: Flags) -> list[Path | None]:
    """The inputs that flags name, which no output may replace."""
    names = ("image", "profile", "radio", "filter", "sensor")
    return [Path(flags[name]) for name in names if flags.get(name) and Path(flags[name]).exists()]
