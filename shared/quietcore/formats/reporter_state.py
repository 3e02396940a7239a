"""A reporter's saved state. Only a node that loses its RAM between samples imports this.

The sequence number is not part of it. That stays in the identity file, so that restoring an old
state, or the same state twice, can never reuse a number.
"""

from array import array

from quietcore.formats import Layout, sealed
from quietcore.formats.packet import EVENT_WORDS
from quietcore.policy import EVENTS, QUEUED, SETTING_WORDS
from quietcore.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from quietcore.reporter import Reporter

_VERSION = const(2)
# The used part of the policy's tally follows this.
_FIELDS = Layout(
    ("version", "B"),
    ("node", "H"),
    ("boots", "B"),
    ("used", "B"),
    ("model_id", "i"),
    ("sensor_errors", "H"),
    ("radio_errors", "H"),
)


def save(reporter: "Reporter") -> bytes:
    identity = reporter.identity
    identity.suspend()
    fields = _FIELDS.pack(
        version=_VERSION,
        node=identity.node,
        boots=identity.boots,
        used=min(identity.used, 0xFF),
        model_id=reporter.model_id,
        sensor_errors=reporter.sensor_errors,
        radio_errors=reporter.radio_errors,
    )
    return sealed(fields + bytes(reporter.tally[: EVENTS + EVENT_WORDS * reporter.tally[QUEUED]]))


def restore(reporter: "Reporter", state: bytes, with_settings: bool = False) -> None:
    if state != sealed(state[:-4]):
        raise ValueError("the saved state is damaged")
    fields, tally = _FIELDS.unpack(state[: _FIELDS.size]), array("i", state[_FIELDS.size : -4])
    if fields["version"] == 1:
        from quietcore.formats.migrations import tally_from_version_1

        fields["version"], tally = _VERSION, tally_from_version_1(tally)
    if not with_settings and tally[:SETTING_WORDS] != reporter.tally[:SETTING_WORDS]:
        raise ValueError("the saved state belongs to other settings")
    if fields["version"] != _VERSION or fields["node"] != reporter.identity.node:
        raise ValueError("the saved state belongs to another node or release")
    reporter.identity.resume(fields["boots"], fields["used"])
    reporter.model_id = fields["model_id"]
    reporter.tally[: len(tally)] = tally
    reporter.sensor_errors, reporter.radio_errors = fields["sensor_errors"], fields["radio_errors"]
