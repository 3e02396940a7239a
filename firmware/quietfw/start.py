"""From the files in flash to a working node. This code is unloaded once it has run."""

from quietcore import files, identity
from quietcore.classifier import Classifier
from quietcore.formats.config import parse_config
from quietcore.formats.modelfile import CONFIG, NORMAL, PLUGIN, SPEC, STATE, ModelReader
from quietcore.model import MAX_MODEL_BYTES
from quietcore.reporter import Reporter
from quietcore.viper import const
from quietfw import MODEL, UNSENT, open_driver
from quietfw.field import Field
from quietfw.power import Power
from quietfw.uplink import Uplink

# A model up to this size fits in the heap that an ESP32 starts with.
_SMALL_MODEL_BYTES = const(8192)


def open_field(kept_state: bytes = b"") -> Field | None:
    """None if the board has not been loaded with a sensor. Only a wake has a `kept_state`."""
    if not files.exists(identity.PATH) or not files.exists(MODEL):
        return None
    with open(MODEL, "rb") as file:
        reader = ModelReader(file)
        if CONFIG not in reader.sections:
            return None
        plugin = reader.read(PLUGIN)
        config = parse_config(reader.read(CONFIG), bool(plugin))
        radio = None
        if reader.sections[STATE][1] > _SMALL_MODEL_BYTES:
            # An ESP32's heap grows into the RAM that Wi-Fi needs, so the radio must come first.
            try:
                radio = open_driver("quietfw.radios", config["radio"])
            except Exception:  # noqa: BLE001 - it is tried again, and counted, at the first packet.
                pass
        learns, room = config["save_every"] > 0, MAX_MODEL_BYTES
        if not kept_state:
            from quietfw import health

            health.test_sensor(config["sensor"])
            room = health.room_for(reader.read(SPEC), learns)
        power, sources = Power(config), config["sources"]
        decimals = config["sensor"].pop("decimals", ())
        if reader.read(NORMAL):
            from quietcore.normal import Apprentice

            classifier: Classifier = Apprentice(
                MODEL, reader, learns, sources, decimals, lambda: power.feed_watchdog()
            )
        else:
            classifier = Classifier(MODEL, reader, learns, room, sources, decimals)
    if not kept_state and files.exists(UNSENT):
        _hold_unsent(config)
    reporter = Reporter(identity.Identity.open(), **config["policy"])
    reporter.model_id = classifier.model_id
    dormancy = None
    if config["sleep"] in ("deep", "timer"):
        from quietfw.dormancy import Dormancy

        dormancy = Dormancy(classifier, reporter, config)
        if kept_state:
            dormancy.restore(kept_state)
    elif kept_state:
        raise ValueError("the kept state belongs to other settings")
    uplink = Uplink(reporter, config, radio)
    first_wait_ms = 0 if kept_state else uplink.start()
    return Field(classifier, uplink, power, config, plugin, dormancy, first_wait_ms)


def _hold_unsent(config: dict) -> None:
    """The events that a reset interrupted in deep sleep go out as a packet of the earlier boot."""
    from quietcore.formats.reporter_state import restore

    earlier = Reporter(identity.Identity.open())
    try:
        with open(UNSENT, "rb") as file:
            restore(earlier, file.read(), True)
        Uplink(earlier, config, None).hold()
    except ValueError:
        pass  # It is damaged, or belongs to another key.
    files.remove(UNSENT)
