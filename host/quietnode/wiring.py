"""A node's settings as its firmware wants them: integers, pins and registers of one board."""

import math
from typing import Any

from quietcore.spec import MAX_READING
from quietnode.encoding import Encoding
from quietnode.errors import InputError
from quietnode.profiles import BoardProfile, RadioProfile, radio_profile
from quietnode.settings import NodeSettings
from quietnode.waveform import AdcSettings

ADC = "adc"


def sensor_wiring(adc: AdcSettings, board: BoardProfile) -> dict[str, Any]:
    return {
        "columns": adc.columns,
        "window": adc.kernel_settings(),
        "pin": board.pins.adc,
        "attenuate": board.family == "esp32",
    }


def node_wiring(
    settings: NodeSettings, encoding: Encoding, columns: list[str], board: BoardProfile
) -> dict[str, Any]:
    """`columns` are what the sensor gives."""
    radio = radio_profile(settings.radio)
    window_s = settings.adc.window / settings.adc.rate_hz
    if settings.sensor == ADC and settings.period < window_s:
        raise InputError(f"--period must be at least the ADC's window, {window_s:g} s")
    return {
        "period_ms": math.ceil(round(settings.period * 1000, 6)),
        "sensor": sensor_wiring(settings.adc, board),
        "inputs": _inputs(encoding, columns),
        "policy": settings.policy(encoding, radio),
        "radio": _radio(settings, radio, board),
        "learning": _learning(settings, encoding) if settings.learn else None,
        "power": {
            "light_sleep": settings.sleep,
            "usb_frames": board.usb_frames,
            "watchdog_control": board.watchdog_control,
            "markers": board.pins.markers if settings.markers else (),
        },
    }


def _inputs(encoding: Encoding, columns: list[str]) -> list[int]:
    sources = {name.strip().casefold(): source for source, name in enumerate(columns)}
    inputs = []
    for column in encoding.columns:
        if column.name.casefold() not in sources:
            raise InputError(
                f"the model needs {column.name!r}, but the sensor gives {', '.join(columns)}: "
                "train on a file from `quietnode record`"
            )
        factor = 10 ** max(column.exponent, 0)
        if column.offset or column.exponent < 0 or column.high - column.low < 1:
            raise InputError(
                f"a sensor's whole numbers cannot express {column.name!r}, which ran from "
                f"{column.low:g} to {column.high:g} in training: train in the sensor's own unit"
            )
        inputs += [sources[column.name.casefold()], factor, MAX_READING // factor]
    return inputs


def _radio(settings: NodeSettings, radio: RadioProfile, board: BoardProfile) -> dict[str, Any]:
    modem = settings.modem or ("espnow" if radio.name == "ESP-NOW" else "uart")
    pins = board.pins
    if modem == "uart":
        return {
            "driver": modem,
            "uart": pins.uart,
            "tx": pins.uart_tx,
            "rx": pins.uart_rx,
            "baud": settings.modem_baud,
        }
    if modem == "espnow":
        if board.family != "esp32" or radio.lora:
            raise InputError("ESP-NOW needs an ESP32 and --radio esp-now")
        return {"driver": modem, "channel": settings.channel}
    if not radio.lora or not settings.frequency_mhz or modem.upper() not in pins.lora:
        raise InputError(
            f"--modem {modem} needs a LoRa --radio, its pins in the board file, and a "
            "--frequency-mhz that is legal where you are"
        )
    config: dict[str, Any] = {
        "freq_khz": round(settings.frequency_mhz * 1000),
        "sf": radio.lora.spreading_factor,
        "bw": f"{radio.lora.bandwidth_khz:g}",
        "coding_rate": radio.lora.coding_rate,
        "preamble_len": radio.lora.preamble,
        "output_power": radio.lora.output_dbm,
    }
    if modem == "sx1276":
        config["tx_ant"] = radio.lora.sx1276_output
    return {
        "driver": "lora",
        "chip": modem.upper(),
        "spi": pins.spi,
        "spi_pins": pins.spi_sck_mosi_miso,
        "pins": pins.lora[modem.upper()],
        "arguments": board.lora_arguments,
        "config": config,
    }


def _learning(settings: NodeSettings, encoding: Encoding) -> dict[str, Any]:
    low, high = encoding.target_range or (0, 1)
    if high - low < 1 or max(abs(low), abs(high)) > MAX_READING:
        raise InputError("--learn needs a label that whole numbers can express: rescale it")
    return {
        "save_every": math.ceil(min(settings.save_hours * 3600 / settings.period, MAX_READING)),
        "classes": encoding.classes or (),
        "target_range": [round(low), max(round(high) - round(low), 1)],
    }
