"""Settings of a split and of a training run. Cheap to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from dgl_hvgae.errors import InputError, unknown

DEFAULT_MODEL = "evidence"
SPLIT_KINDS = ("random", "time", "mixed", "cold-source", "cold-target", "given")
LOSSES = ("auto", "all-pairs", "sampled")
DEVICES = ("auto", "cpu", "cuda")
MAX_SEED = 2**32 - 1

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class SplitConfig:
    """How links are held out.

    With no `kind`, the data keeps its own split if it has one. Otherwise dated targets are split by time and the others
    at random, which is called `mixed` where there are both.
    """

    kind: str | None = None
    validation: float = 0.05
    test: float = 0.10
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind is not None:
            check_choice("split", self.kind, SPLIT_KINDS)
        _check_seed(self.seed)
        if not (self.validation > 0 and self.test > 0 and self.validation + self.test < 1):
            raise InputError(
                f"The validation and test shares must be above 0 and leave links to train on; "
                f"got {self.validation} and {self.test}."
            )


@dataclass(frozen=True)
class TrainConfig:
    """What to train. `options` overrides the model's own settings by name."""

    model: str = DEFAULT_MODEL
    seed: int = 0
    epochs: int | None = None
    loss: str = "auto"
    device: str = "auto"
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("device", self.device, DEVICES)
        _check_seed(self.seed)
        if self.epochs is not None and self.epochs < 1:
            raise InputError(f"epochs must be 1 or more; got {self.epochs}.")


def with_options(defaults: Settings, options: Mapping[str, Any]) -> Settings:
    """A copy of the dataclass `defaults` with `options` applied. Lists, as JSON and YAML give them, become tuples."""
    names = [setting.name for setting in fields(defaults)]  # type: ignore[arg-type]
    changes = {}
    for name, value in options.items():
        check_choice("option", name, names)
        changes[name] = _like(getattr(defaults, name), value, name)
    return replace(defaults, **changes)  # type: ignore[type-var]


def check_choice(kind: str, value: str, choices: "tuple[str, ...] | list[str]") -> None:
    if value not in choices:
        raise unknown(kind, str(value), choices)


def _like(default: Any, value: Any, name: str) -> Any:
    if isinstance(value, list):
        value = tuple(value)
    if isinstance(default, float) and type(value) is int:
        value = float(value)
    if default is not None and type(value) is not type(default):
        raise InputError(f"The option {name} takes a value like {default!r}; got {value!r}.")
    return value


def _check_seed(seed: int) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must lie between 0 and {MAX_SEED}; got {seed}.")
