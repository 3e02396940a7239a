"""When a sample is unfamiliar. This is stored with a model, and can change without retraining."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from msgspec import Meta

from quietcore.formats.modelfile import ALARM_SETTINGS
from quietcore.model import USUAL_SENSITIVITY
from quietnode.choices import Choices, choice


@dataclass(frozen=True, kw_only=True)
class AlarmSettings(Choices):
    """None means that nobody has chosen, so a node keeps what it has."""

    sensitivity: Annotated[float, Meta(ge=0.1, le=10)] | None = choice(
        None, "Divides the alarm's threshold, so 2 gives more alarms. By default, 1."
    )
    alarm_after: Annotated[int, Meta(ge=1, le=1_000_000)] | None = choice(
        None, "Samples in a row that must be novel for an alarm. By default, 1."
    )

    @classmethod
    def taken_from(cls, changes: dict[str, Any]) -> Self:
        """Remove these fields from other settings."""
        return cls(**{name: changes.pop(name, None) for name in vars(cls())})

    @classmethod
    def unpack(cls, section: bytes) -> Self:
        if not section:
            return cls()
        words = ALARM_SETTINGS.unpack(section)
        sensitivity = round(words["sensitivity"] / USUAL_SENSITIVITY, 2)
        return cls(sensitivity=sensitivity, alarm_after=words["alarm_after"])

    def over(self, earlier: "AlarmSettings") -> "AlarmSettings":
        return AlarmSettings(
            sensitivity=self.sensitivity or earlier.sensitivity,
            alarm_after=self.alarm_after or earlier.alarm_after,
        )

    def words(self) -> dict[str, int]:
        """The arguments of `quietcore.model.Model.set_alarm`."""
        sensitivity = round(round(self.sensitivity or 1, 2) * USUAL_SENSITIVITY)
        return {"sensitivity": sensitivity, "alarm_after": self.alarm_after or 1}

    def pack(self) -> bytes:
        return ALARM_SETTINGS.pack(**self.words()) if self.sensitivity or self.alarm_after else b""
