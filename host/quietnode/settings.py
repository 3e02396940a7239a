"""How a node samples and reports. `load` stores these with the model."""

import math
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
from msgspec import Meta, Struct

from quietcore.packet import HEADER_BYTES, MAX_PACKET_BYTES, batch_that_fits
from quietcore.policy import MAX_SAMPLES, Policy
from quietcore.scale import TOP_LEVEL
from quietnode.encoding import Encoding
from quietnode.errors import InputError
from quietnode.profiles import RADIOS, BoardProfile, RadioProfile, radio_profile
from quietnode.waveform import AdcSettings

Modem = Literal["uart", "espnow", "sx1262", "sx1276"]
MODEMS = get_args(Modem)
_DEFAULT_DEADBAND_SHARE = 0.02
_Samples = Annotated[int, Meta(ge=1, le=MAX_SAMPLES)]


class NodeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: Seconds between samples.
    period: Annotated[float, Meta(ge=0.01, le=86_400)] = 60
    #: A shipped radio's name, or a file's. A node keeps the file's content, as it does `board`'s.
    radio: str | RadioProfile = "lora-sf7"
    board: BoardProfile | None = None
    heartbeat: _Samples = 60
    #: In the label's unit; by default 2% of its range.
    deadband: Annotated[float, Meta(ge=0, le=1e300)] | None = None
    debounce: _Samples = 1
    #: Seconds for which a change may wait, so as to share a packet with later ones.
    latency: Annotated[float, Meta(ge=0, le=86_400)] = 0
    #: By default the radio file's.
    duty_cycle: Annotated[float, Meta(ge=1e-4, le=1)] | None = None

    #: "adc", or the name of a plug-in's file. Without one the node only holds its model.
    sensor: str | None = None
    adc: AdcSettings = AdcSettings()
    modem: Modem | None = None
    modem_baud: Annotated[int, Meta(ge=1200, le=1_000_000)] = 9600
    frequency_mhz: Annotated[float, Meta(ge=137, le=1020)] | None = None
    channel: Annotated[int, Meta(ge=1, le=13)] = 1
    learn: bool = False
    #: At least an hour, which bounds the wear on the flash.
    save_hours: Annotated[float, Meta(ge=1, le=10_000)] = 6
    markers: bool = False
    sleep: bool = True

    def changed(self, **changes: Any) -> Self:
        """A checked copy. `changes` may also name the fields of `adc`."""
        radio = changes.get("radio", self.radio)
        if isinstance(radio, str) and radio not in RADIOS:
            changes["radio"] = radio_profile(radio)
        fields = msgspec.to_builtins(self)
        for name, value in msgspec.to_builtins(changes).items():
            (fields["adc"] if name in AdcSettings.__struct_fields__ else fields)[name] = value
        try:
            return msgspec.convert(fields, type(self))
        except msgspec.ValidationError as error:
            complaint, _, place = str(error).partition(" - at `$.")
            flag = f"--{place.rstrip('`').replace('_', '-')}: " if place else ""
            raise InputError(flag + complaint.replace("`", "").lower()) from None

    def deadband_levels(self, encoding: Encoding) -> int:
        if not encoding.target_range:
            return 0
        low, high = encoding.target_range
        share = _DEFAULT_DEADBAND_SHARE if self.deadband is None else self.deadband / (high - low)
        # Debouncing without any deadband would wait for a level to repeat exactly.
        return max(math.floor(min(share, 1) * TOP_LEVEL), int(self.debounce > 1))

    @property
    def longest_silence_s(self) -> float:
        """Between the packets of a healthy node: a heartbeat, or the duty cycle's longest rest."""
        radio = radio_profile(self.radio)
        rest_s = radio.airtime_s(radio.max_payload) / (self.duty_cycle or radio.duty_cycle)
        return max(self.heartbeat * self.period, rest_s)

    def policy(self, encoding: Encoding, radio: RadioProfile) -> list[int]:
        """The settings of `quietcore.policy.Policy`."""
        # A straight line that lies above the airtime of every packet, as 256ths of a sample's rest.
        rest_per_second = 256 / (self.period * (self.duty_cycle or radio.duty_cycle))
        sizes = range(HEADER_BYTES, min(radio.max_payload, MAX_PACKET_BYTES) + 1)
        rests = [radio.airtime_s(size) * rest_per_second for size in sizes]
        per_byte = math.ceil((rests[-1] - rests[0]) / (len(sizes) - 1))
        per_packet = max(rest - per_byte * size for rest, size in zip(rests, sizes, strict=True))
        settings = [
            self.heartbeat,
            self.deadband_levels(encoding),
            self.debounce,
            math.floor(self.latency / self.period + 1e-9),
            batch_that_fits(radio.max_payload),
            max(math.ceil(per_packet), 0),
            per_byte,
        ]
        try:
            Policy(settings)
        except ValueError as error:
            raise InputError(f"{error}: try a longer --period") from None
        return settings
