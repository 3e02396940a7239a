"""The choices that shape a model. Each field is also a flag of `run` and `train`."""

from dataclasses import dataclass, fields

from quietnode.choices import Choices, choice, combined, flag_name
from quietnode.errors import InputError
from quietnode.learners import LEARNERS
from quietnode.learners.base import LearnerOptions
from quietnode.training.alarm import AlarmSettings

#: The `--model` that has `quietnode.training.search` choose a learner.
AUTO = "auto"
_LEARNER_OPTIONS = [learner.options for learner in LEARNERS.values()]


@dataclass(frozen=True, kw_only=True)
class ModelChoice(Choices):
    model: str = choice(
        "som", f"The learner. {AUTO} compares them on the training rows.", choices=(*LEARNERS, AUTO)
    )


@dataclass(frozen=True, kw_only=True)
class Options(combined([ModelChoice, *_LEARNER_OPTIONS, AlarmSettings])):  # type: ignore[misc]
    """`model`, the options of every learner, and the alarm's settings."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frame and not self.filter:
            raise InputError("--frame needs --filter")
        own = fields(LearnerOptions if self.model == AUTO else LEARNERS[self.model].options)
        for name, learner in LEARNERS.items():
            for option in fields(learner.options):
                is_set = getattr(self, option.name) != option.default
                if is_set and option.name not in [mine.name for mine in own]:
                    raise InputError(f"{flag_name(option)} needs --model {name}")
