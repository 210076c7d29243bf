"""Settings of a split and of a training run, and the one place where any setting's value is checked.

A model declares its options as a frozen dataclass that extends `Settings`, with each field's range in its type:

    @dataclass(frozen=True)
    class MySettings(Settings):
        width: Count = 64
        share: Annotated[float, Bounds(above=0, below=0.9)] = 0.1
        pooling: Annotated[str, OneOf(("mean", "max"))] = "mean"
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.horizon import Horizon

DEFAULT_MODEL = "evidence"
COLD_STARTS = ("cold-source", "cold-target")
SPLIT_KINDS = ("random", "time", "mixed", *COLD_STARTS, "given")
LOSSES = ("auto", "all-pairs", "sampled")
DEVICES = ("auto", "cpu", "cuda")
PAPER_PRESET = "paper"
MAX_SEED = 2**32 - 1
TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text", tuple: "a list"}


@dataclass(frozen=True)
class Bounds:
    """The range of a numeric setting."""

    above: float = -math.inf
    at_least: float = -math.inf
    below: float = math.inf
    at_most: float = math.inf

    def holds(self, value: float) -> bool:
        return self.above < value < self.below and self.at_least <= value <= self.at_most

    def __str__(self) -> str:
        phrases = zip(("above {}", "{} or more", "below {}", "{} or less"), vars(self).values(), strict=True)
        return " and ".join(phrase.format(limit) for phrase, limit in phrases if math.isfinite(limit))


@dataclass(frozen=True)
class OneOf:
    """The choices of a setting that is text. `kind` is what an error calls it, by default the field's name."""

    choices: tuple[str, ...]
    kind: str | None = None


Count = Annotated[int, Bounds(at_least=1)]
CountOrZero = Annotated[int, Bounds(at_least=0)]
Positive = Annotated[float, Bounds(above=0)]
NonNegative = Annotated[float, Bounds(at_least=0)]
Share = Annotated[float, Bounds(at_least=0, below=1)]
Seed = Annotated[int, Bounds(at_least=0, at_most=MAX_SEED)]


class LogRange(NamedTuple):
    """A range that `tune` searches on a log scale."""

    low: float
    high: float


SearchSpace = dict[str, LogRange | list[Any]]  # by option: a range, or a list of choices


@dataclass(frozen=True)
class Settings:
    """The base of frozen dataclasses whose fields are checked against their annotations when they are built.

    NumPy scalars become Python numbers and lists become tuples, so that the values can be stored as JSON.
    """

    error_prefix: ClassVar[str] = "The option "

    def __post_init__(self) -> None:
        for name, annotation in _annotations(type(self)).items():  # type: ignore[arg-type]
            object.__setattr__(self, name, _checked(getattr(self, name), annotation, name, self.error_prefix))

    def require(self, name: str, holds: Any, rule: str) -> None:
        """Refuse the field `name` unless a rule that spans several fields `holds`."""
        if not holds:
            raise InputError(f"{self.error_prefix}{name} must {rule}; got {getattr(self, name)!r}.")


@dataclass(frozen=True)
class SplitConfig(Settings):
    """How links are held out.

    With no `kind`, the data keeps its own split if it has one. Otherwise dated targets are split by time and the others
    at random, which is called `mixed` where there are both.
    """

    error_prefix = "The split's "

    kind: Annotated[str, OneOf(SPLIT_KINDS, "split")] | None = None
    validation: float = 0.05
    test: float = 0.10
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.validation > 0 and self.test > 0 and self.validation + self.test < 1):
            raise InputError(
                f"The validation and test shares must be above 0 and leave links to train on; "
                f"got {self.validation} and {self.test}."
            )


@dataclass(frozen=True)
class TrainConfig(Settings):
    """What to train. `options` overrides the model's settings by name. The preset `paper` is the published recipe.

    With a `horizon`, such as "30d", the model forecasts the events of that period. It is kept as text.
    """

    error_prefix = ""

    model: str = DEFAULT_MODEL
    seed: Seed = 0
    epochs: Count | None = None
    loss: Annotated[str, OneOf(LOSSES)] = "auto"
    device: Annotated[str, OneOf(DEVICES)] = "auto"
    options: Mapping[str, Any] = field(default_factory=dict)
    preset: Annotated[str, OneOf((PAPER_PRESET,))] | None = None
    horizon: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is not None:
            object.__setattr__(self, "horizon", str(Horizon.parse(self.horizon)))


AnySettings = TypeVar("AnySettings")


def with_options(defaults: AnySettings, options: Mapping[str, Any]) -> AnySettings:
    """A copy of the dataclass `defaults` with `options` applied. An unknown name or an unfit value is refused."""
    annotations = _annotations(type(defaults))  # type: ignore[arg-type]
    prefix, changes = getattr(defaults, "error_prefix", Settings.error_prefix), {}
    for name, value in options.items():
        check_choice("option", name, list(annotations))
        changes[name] = _checked(value, annotations[name], name, prefix)
    return replace(defaults, **changes)  # type: ignore[type-var]


def check_choice(kind: str, value: str, choices: "tuple[str, ...] | list[str]") -> None:
    if value not in choices:
        raise unknown(kind, str(value), choices)


@cache
def _annotations(settings: type) -> dict[str, Any]:
    hints = get_type_hints(settings, include_extras=True)
    return {setting.name: hints[setting.name] for setting in fields(settings)}


def _checked(value: Any, annotation: Any, name: str, prefix: str) -> Any:
    """`value` in the plain type of `annotation`, which is a type, `X | None`, `tuple[X, ...]` or `Annotated`."""
    value, origin, arguments = _plain(value), get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        if len(arguments) != 2 or arguments[1] is not NoneType or value is None:
            return value
        return _checked(value, arguments[0], name, prefix)
    if origin is Annotated:
        value, rule = _checked(value, arguments[0], name, prefix), arguments[1]
        if isinstance(rule, OneOf):
            check_choice(rule.kind or name, value, rule.choices)
        elif isinstance(rule, Bounds) and not rule.holds(value):
            raise InputError(f"{prefix}{name} must be {rule}; got {value!r}.")
        return value
    if origin is float and type(value) is int and abs(value) < 1e308:
        value = float(value)
    if origin in TYPE_NAMES and (type(value) is not origin or (origin is float and not math.isfinite(value))):
        raise InputError(f"{prefix}{name} must be {TYPE_NAMES[origin]}; got {value!r}.")
    if origin is tuple and arguments[1:] == (...,):
        return tuple(_checked(item, arguments[0], name, prefix) for item in value)
    if origin is Mapping:
        if not isinstance(value, Mapping):
            raise InputError(f"{prefix}{name} must map names to values; got {value!r}.")
        return {key: _as_json(item) for key, item in value.items()}
    return value


def _as_json(value: Any) -> Any:
    """`value` with NumPy's scalars and arrays, at any depth of lists, as Python's."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return type(value)(map(_as_json, value)) if type(value) in (list, tuple) else value


def _plain(value: Any) -> Any:
    value = _as_json(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return tuple(value) if isinstance(value, list) else value
