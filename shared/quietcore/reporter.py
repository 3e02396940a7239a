"""Turn results into encrypted packets, and only when they are worth sending."""

from quietcore.cipher import TAG_BYTES
from quietcore.formats.packet import (
    COUNTER_MASK,
    EVENT_WORDS,
    HAS_DROPPED,
    INDEX_MASK,
    IS_HEARTBEAT,
    POSITION_MASK,
    WAS_HELD,
    pack_content,
    pack_header,
)
from quietcore.policy import (
    EVENTS,
    IS_DUE,
    IS_OVERFULL,
    MAX_BYTES,
    MERGED,
    NEXT_IS_HEARTBEAT,
    PAUSE,
    PAUSE_MS,
    PAUSE_MS_PER_16_BYTES,
    PERIOD_MS,
    POSITION,
    QUEUED,
    REPORTED,
    STATUS_ONLY,
    WANTS_DIAGNOSIS,
    make_room,
    mark_sent,
    new_tally,
    observe,
)
from quietcore.result import SENSOR_FAULT
from quietcore.viper import const, micropython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from quietcore.cipher import Cipher
    from quietcore.classifier import Result
    from quietcore.identity import Identity
    from quietcore.model import Model

# The period and the supply voltage go in a boot's first packets, and then in one of every so many.
_FIRST_WITH_VITALS = const(3)
_VITALS_EVERY = const(16)
_MAX_SUPPLY_MV = const(0x3FFF * 10)


class Reporter:
    """Show it every sample's result. `policy` holds the arguments of `policy.new_tally`.

    if reporter.observe(result):
        radio.send(reporter.packet())
        reporter.sent()
    """

    def __init__(self, identity: "Identity", **policy: int) -> None:
        self.identity = identity
        self.tally = new_tally(**policy)
        self.sensor_errors = self.radio_errors = self.dropped_samples = 0
        #: 0 means unknown.
        self.supply_mv = 0
        #: Of the model whose results are queued; -1 before the first.
        self.model_id = -1
        #: What diagnoses the present sample; None if nothing can.
        self.model: Model | None = None
        self._cipher: Cipher | None = None

    @micropython.native
    def observe(self, result: "Result | None") -> int:
        """Whether a packet is due. None means that the sensor failed."""
        if result is None:
            self.count_errors(1, 0)
            self.model = None
            return self.observe_code(SENSOR_FAULT)
        if result.model_id != self.model_id:
            self._change_model(result.model_id)
        self.model = result.model
        return self.observe_code(result.code)

    @micropython.native
    def observe_code(self, code: int) -> int:
        verdict = observe(self.tally, code)
        if verdict > IS_DUE:
            self._complete_event(verdict)
        return verdict & IS_DUE

    def _complete_event(self, verdict: int) -> None:
        tally = self.tally
        if verdict & WANTS_DIAGNOSIS and self.model:
            tally[EVENTS + EVENT_WORDS * tally[QUEUED] - 1] = self.model.diagnose()
        if verdict & IS_OVERFULL:
            make_room(tally)

    def _change_model(self, model_id: int) -> None:
        if self.model_id >= 0:
            # The old model's events would get the new one's names.
            while self.tally[QUEUED] > 1:
                make_room(self.tally)
            self.tally[QUEUED], self.tally[REPORTED] = 0, -1
        self.model_id = model_id

    def count_errors(self, sensor: int = 0, radio: int = 0, dropped: int = 0) -> None:
        """Add to the counts that later packets carry."""
        self.sensor_errors = (self.sensor_errors + sensor) & COUNTER_MASK
        self.radio_errors = (self.radio_errors + radio) & COUNTER_MASK
        self.dropped_samples = (self.dropped_samples + dropped) & POSITION_MASK

    def packet(self, flags: int = 0) -> bytes:
        """The present state and the recent events. Until `sent`, a failed send loses nothing."""
        identity, tally = self.identity, self.tally
        if not tally[QUEUED]:
            return b""
        flags |= min(identity.used, INDEX_MASK) | (IS_HEARTBEAT if tally[NEXT_IS_HEARTBEAT] else 0)
        has_vitals = identity.used < _FIRST_WITH_VITALS or not identity.upcoming % _VITALS_EVERY
        # The node may have another period by the time that a held packet arrives.
        has_vitals = has_vitals or flags & WAS_HELD > 0
        header = pack_header(identity.node, identity.boots, identity.next_sequence())
        content = self._content(flags, has_vitals, tally[MAX_BYTES] - len(header) - TAG_BYTES)
        if not (cipher := self._cipher):
            # Most wakes send nothing, so this is loaded, and its keys are derived, only now.
            from quietcore.cipher import Cipher

            cipher = self._cipher = Cipher(identity.key)
        packet = header + cipher.crypt(header, content)
        packet += cipher.tag(packet)
        # Even a send that fails may have used the air, so the duty-cycle pause starts here.
        self.start_pause(len(packet))
        return packet

    def _content(self, flags: int, has_vitals: bool, room: int) -> bytes:
        tally, diagnosis = self.tally, 0
        if self.model and (tally[STATUS_ONLY] or flags & IS_HEARTBEAT):
            diagnosis = self.model.diagnose()
        has_counters = True
        while True:
            counters = [self.sensor_errors, self.radio_errors, tally[MERGED] & COUNTER_MASK]
            if self.dropped_samples:
                counters[-1] |= HAS_DROPPED
                counters.append(self.dropped_samples)
            vitals = (tally[PERIOD_MS], max(0, min(self.supply_mv + 5, _MAX_SUPPLY_MV)) // 10)
            content = pack_content(
                flags,
                max(self.model_id, 0),
                tally[POSITION],
                counters if has_counters and any(counters) else (),
                vitals if has_vitals else (),
                tally[EVENTS : EVENTS + EVENT_WORDS * tally[QUEUED]],
                tally[STATUS_ONLY],
                diagnosis,
            )
            if len(content) <= room:
                return content
            if tally[QUEUED] > 1:
                make_room(tally)
            elif has_vitals:
                has_vitals = False
            elif has_counters:
                has_counters = False
            elif diagnosis or tally[EVENTS + 2]:
                diagnosis = tally[EVENTS + 2] = 0
            else:
                return content

    def pause_ms(self, size: int) -> int:
        """How long the duty cycle keeps the radio quiet after a packet of this size."""
        return self.tally[PAUSE_MS] + (self.tally[PAUSE_MS_PER_16_BYTES] * size + 15 >> 4)

    def start_pause(self, size: int) -> None:
        self.tally[PAUSE] = -(-self.pause_ms(size) // (self.tally[PERIOD_MS] or 1))

    def sent(self) -> None:
        mark_sent(self.tally)

    def save(self) -> bytes:
        """The running state, to keep across a deep sleep. It holds no key."""
        from quietcore.formats.reporter_state import save

        return save(self)

    def restore(self, state: bytes) -> None:
        """Go on from `save`. Raises ValueError, and changes nothing, if the state does not fit."""
        from quietcore.formats.reporter_state import restore

        restore(self, state)
