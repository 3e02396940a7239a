"""The choices that shape a model. Each field is also a flag of `run` and `train`."""

from dataclasses import dataclass, fields

from quietcore import som_schedule, som_update
from quietnode.errors import InputError

MODELS = ("som", "alm", "linear")
RULES = ("additive", "paper")
INITS = ("samples", "random")
TOPOLOGIES = {"rect4": som_update.RECT4, "rect8": som_update.RECT8, "hex": som_update.HEX}
NEIGHBOURHOODS = {
    "triangular": som_schedule.TRIANGULAR,
    "rectangular": som_schedule.RECTANGULAR,
    "gaussian": som_schedule.GAUSSIAN,
}

_CHOICES = {
    "model": MODELS,
    "rule": RULES,
    "init": INITS,
    "topology": TOPOLOGIES,
    "neighbourhood": NEIGHBOURHOODS,
}
_ONLY_FOR = {
    "som": ("map", "init", "topology", "neighbourhood", "radius", "final_radius"),
    "alm": ("rule", "pairs", "nodes", "partitions", "drop", "alpha"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """None leaves a choice to follow from the data's shape."""

    model: str = "som"
    epochs: int | None = None
    seed: int = 0
    #: A cellular template's name or file, for rows that are the pixels of a `frame`.
    filter: str | None = None
    frame: tuple[int, int] | None = None

    map: tuple[int, int] = (8, 8)
    init: str = "samples"
    topology: str = "rect8"
    neighbourhood: str = "triangular"
    radius: float | None = None
    final_radius: float = 0.0

    rule: str = "additive"
    pairs: tuple[tuple[str, str], ...] = ()
    nodes: int | None = None
    partitions: int | None = None
    drop: int | None = None
    alpha: int | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"--{name} must be one of {', '.join(choices)}")
        if self.frame and not self.filter:
            raise InputError("--frame needs --filter")
        chosen = [
            field.name for field in fields(self) if getattr(self, field.name) != field.default
        ]
        for model, names in _ONLY_FOR.items():
            for name in chosen:
                if name in names and model != self.model:
                    raise InputError(f"--{name.replace('_', '-')} needs --model {model}")
