"""Errors whose message is written for the user. The CLI prints them without a traceback."""

import difflib
from collections.abc import Iterable

MOST_CHOICES_SHOWN = 12


class HvgaeError(Exception):
    """Base of every error that hvgae raises on purpose."""


class InputError(HvgaeError, ValueError):
    """A file, a name or a setting that cannot be used."""


class TrainingError(HvgaeError):
    """A loss or a score that is not finite, or a job that cannot run."""


class StorageError(HvgaeError):
    """A dataset, run or download that cannot be written or is not whole."""


class InstallError(HvgaeError, ImportError):
    """A library that is missing, or versions that do not work together."""


class HvgaeWarning(UserWarning):
    """Something that the user should know about a result that is still right."""


def unknown(kind: str, value: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    names = list(choices)
    nearest = difflib.get_close_matches(value, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    shown = ", ".join(names[:MOST_CHOICES_SHOWN]) + (", ..." if len(names) > MOST_CHOICES_SHOWN else "")
    return InputError(f"Unknown {kind} {value!r}.{hint} Choose from: {shown or '(none)'}.")
