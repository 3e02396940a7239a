"""Sleep, the watchdog and the marker pins: what differs from chip to chip."""

import machine

from quietcore.viper import const

# Near the RP2040's limit, and longer than any window, packet or save.
_WATCHDOG_MS = const(8000)
_WATCHDOG_PARKED_MS = const(7 * 24 * 3600 * 1000)


class Power:
    def __init__(self, settings: dict) -> None:
        self._may_sleep = settings["light_sleep"]
        self._usb_frames = settings["usb_frames"]
        self._last_frame = -1
        self._watchdog_control = settings["watchdog_control"]
        self._markers = [machine.Pin(pin, machine.Pin.OUT, value=0) for pin in settings["markers"]]
        self._watchdog = machine.WDT(timeout=_WATCHDOG_MS)

    def feed_watchdog(self) -> None:
        self._watchdog.feed()

    def park_watchdog(self) -> None:
        """MicroPython cannot stop a watchdog, which would then reset the owner's REPL."""
        if self._watchdog_control:
            machine.mem32[self._watchdog_control] = 0
        else:
            machine.WDT(timeout=_WATCHDOG_PARKED_MS)

    def mark(self, computing: int, transmitting: int) -> None:
        if self._markers:
            self._markers[0].value(computing)
            self._markers[1].value(transmitting)

    def light_sleep(self, duration_ms: int) -> bool:
        """Sleep, perhaps for less, unless that could take a USB host's connection down."""
        # A host starts a new frame each millisecond.
        frame = machine.mem32[self._usb_frames] if self._usb_frames else -1
        has_host, self._last_frame = frame != self._last_frame, frame
        if has_host or not self._may_sleep:
            return False
        machine.lightsleep(duration_ms)
        return True
