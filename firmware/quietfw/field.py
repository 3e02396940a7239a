"""The node on its own: sense, classify, report, and perhaps learn, once each period."""

import json
from array import array
from time import ticks_add, ticks_diff, ticks_ms

from quietcore import modelfile
from quietcore.packet import COUNTER_MASK, PacketWriter
from quietcore.policy import Policy, observe
from quietcore.result import SENSOR_FAULT
from quietcore.scale import pick
from quietfw import store
from quietfw.identity import Identity
from quietfw.power import Power
from quietfw.radios import Radio, open_radio
from quietfw.sensors import Sensor, open_sensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from quietfw.learning import Learning


class Field:
    """A sensor or radio that fails is counted, and opened afresh at its next use."""

    def __init__(self, reader: modelfile.ModelReader, identity: Identity) -> None:
        wiring = json.loads(reader.read(modelfile.WIRING))
        self._sensor_wiring, self._radio_wiring = wiring["sensor"], wiring["radio"]
        self._plugin = reader.read(modelfile.PLUGIN)
        self._model = store.model_in(reader, bool(wiring["learning"]))
        self._inputs = array("i", wiring["inputs"])
        self._period_ms: int = wiring["period_ms"]
        self._policy = Policy(wiring["policy"])
        self._identity = identity
        self._writer = PacketWriter(identity.node, identity.key)
        self._sensor: Sensor | None = None
        self._radio: Radio | None = None
        self._learning: Learning | None = None
        if wiring["learning"]:
            from quietfw import learning

            self._learning = learning.Learning(self._model, wiring["learning"], reader)
        self.power = Power(wiring["power"])
        self._due_at = ticks_ms()

    def attend(self) -> int:
        """Take a sample if one is due; return the milliseconds until the next."""
        self.power.feed_watchdog()
        if ticks_diff(self._due_at, ticks_ms()) <= 0:
            self._due_at = ticks_add(self._due_at, self._period_ms)
            self._sample()
            if ticks_diff(self._due_at, ticks_ms()) < 0:
                # Catching up in a burst would break the duty cycle, which is counted in samples.
                self._due_at = ticks_ms()
        return max(0, ticks_diff(self._due_at, ticks_ms()))

    def close(self) -> None:
        self.power.park_watchdog()
        if self._learning:
            self._learning.save()

    def _sample(self) -> None:
        self.power.mark(1, 0)
        result = SENSOR_FAULT
        try:
            truth = self._sense()
            result = self._model.classify()
            if self._learning:
                self._learning.learn(truth)
        except Exception:  # noqa: BLE001 - a plug-in can raise anything.
            self._sensor = None
            self._writer.sensor_errors = (self._writer.sensor_errors + 1) & COUNTER_MASK
        if observe(self._policy.tally, result):
            self._transmit()
        self.power.mark(0, 0)

    def _sense(self) -> object:
        if not self._sensor:
            self._sensor = open_sensor(self._sensor_wiring, self._plugin)
        truth = self._sensor.read()
        model = self._model
        pick(self._sensor.raw, self._inputs, model.readings, model.spec.features)
        return truth

    def _transmit(self) -> None:
        policy, identity = self._policy, self._identity
        try:
            self._radio = self._radio or open_radio(self._radio_wiring)
            packet = self._writer.pack(policy, identity.boots, identity.next_sequence())
            policy.rest(len(packet))
            self.power.feed_watchdog()
            self.power.mark(0, 1)
            self._radio.send(packet)
        except Exception:  # noqa: BLE001 - so can a driver. The results stay queued.
            self._radio = None
            self._writer.radio_errors = (self._writer.radio_errors + 1) & COUNTER_MASK
        else:
            policy.delivered()
