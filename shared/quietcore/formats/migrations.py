"""Brings what an earlier release stored up to date, as it is read. Flash is not rewritten."""

from array import array


def config_from_version_1(old: dict, has_plugin: bool) -> dict:
    inputs, learning, power, radio = old["inputs"], old["learning"], old["power"], old["radio"]
    sensor = dict(old["sensor"], driver="adc", kernels=["window"])
    if radio["driver"] == "uart":
        radio.update(hold=(0, 0), sleep_pin=None)
    elif radio.get("chip") == "SX1262" and radio["config"]["output_power"] == 13:
        # The old default took twice the current that 14 dBm does.
        radio["config"]["output_power"] = 14
    return {
        "period_ms": old["period_ms"],
        "sensor": {"driver": "plugin", "kernels": []} if has_plugin else sensor,
        "radio": radio,
        "sources": [inputs[at] for at in range(0, len(inputs), 3)],
        "policy": _policy_from_version_1(old["policy"], old["period_ms"]),
        "save_every": learning["save_every"] if learning else 0,
        "sleep": "light" if power["light_sleep"] else "none",
        "done_pin": None,
        "markers": power["markers"],
        "supply": None,
    }


def config_from_version_2(config: dict) -> dict:
    sensor = config["sensor"]
    if sensor["driver"] == "adc":
        own, features = sensor.pop("window"), len(sensor.pop("columns"))
        sensor.update(
            front_end=[1, 1, own[0], 0, 4095, features] + [1, 0] * features + own[1:],
            mapping=(),
            step=own[0],
            is_continuous=False,
            interval=256_000_000 // own[1],
            pins=(sensor.pop("pin"),),
        )
    return config


def _policy_from_version_1(old: list, period_ms: int) -> dict:
    heartbeat, deadband, debounce, latency, batch, per_packet, per_byte = old
    return {
        "heartbeat": heartbeat,
        "deadband": deadband,
        "debounce": debounce,
        "latency": latency,
        # This is the largest packet that the old batch of events could make.
        "max_bytes": 16 + 6 * batch,
        "period_ms": period_ms,
        # The old pause left out the three bytes that frame a packet.
        "pause_ms": _milliseconds(per_packet + 3 * per_byte, period_ms),
        "pause_ms_per_16_bytes": _milliseconds(16 * per_byte, period_ms),
    }


def _milliseconds(pause: int, period_ms: int) -> int:
    """From 256ths of a sample, rounded up, and in parts that stay within 32 bits."""
    whole, part = pause >> 8, pause & 255
    return whole * period_ms + part * (period_ms >> 8) + (part * (period_ms & 255) + 255 >> 8)


def tally_from_version_1(old: array) -> array:
    """It had ten settings, eleven words of running state, and events without a diagnosis."""
    words = list(old[:10]) + [0] + list(old[10:21])
    for at in range(21, len(old), 2):
        words += [old[at], old[at + 1], 0]
    return array("i", words)
