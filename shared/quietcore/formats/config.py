"""A node's config: its settings as the pins, registers and integers of one board, in JSON."""

import json

from quietcore.viper import const

_VERSION = const(3)
_FIELDS = (
    # The least time from one sample to the next. A sensor that never stops sets the pace itself.
    "period_ms",
    # Each of these two names its module in the firmware under "driver". The rest is that module's.
    "sensor",
    "radio",
    # For each of the model's features, its place among the sensor's columns.
    "sources",
    # The arguments of `policy.new_tally`.
    "policy",
    # The samples between two saves of what the node has learned; 0 if it does not learn.
    "save_every",
    # Between samples: "none", "light", "deep", or "timer", which is told through the done pin.
    "sleep",
    "done_pin",
    "markers",
    # The ADC pin that sees the supply voltage and the divider's ratio in thousandths, or None.
    "supply",
)
#: Fields added since version 3, each with the value for a node that was loaded without it.
_ADDED: dict = {}


def pack_config(**fields: object) -> bytes:
    _check(fields)
    return json.dumps(dict(fields, version=_VERSION)).encode()


def parse_config(content: bytes, has_plugin: bool) -> dict:
    fields = json.loads(content)
    version = fields.pop("version", 1)
    if version in (1, 2):
        from quietcore.formats.migrations import config_from_version_1, config_from_version_2

        fields = config_from_version_2(
            config_from_version_1(fields, has_plugin) if version == 1 else fields
        )
    elif version != _VERSION:
        raise ValueError(f"the node's config has version {version}, which needs a newer quietnode")
    for name, value in _ADDED.items():
        fields.setdefault(name, value)
    _check(fields)
    return fields


def _check(fields: dict) -> None:
    if sorted(fields) != sorted(_FIELDS + tuple(_ADDED)):
        raise ValueError("the node's config has unknown or missing fields")
