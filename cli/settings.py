"""A `TrainConfig` from a YAML file and the command line."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from dgl_hvgae.config import TrainConfig, check_choice
from dgl_hvgae.errors import InputError
from dgl_hvgae.inputs import record_input
from dgl_hvgae.registry import checked_entry

MOST_BYTES = 1 << 20


def train_config(
    file: Path | None, options: Sequence[str], overrides: dict[str, Any], can_forecast: bool = False
) -> TrainConfig:
    settings = _read(file) if file else {}
    settings["options"] = {**settings.get("options", {}), **dict(map(_option, options))}
    config = TrainConfig(**{**settings, **overrides})
    if config.horizon is not None and not can_forecast:
        raise InputError(f"{file}: only `hvgae train` takes a horizon. A forecast is judged by `hvgae eval`.")
    checked_entry(config)
    return config


def _read(file: Path) -> dict[str, Any]:
    record_input(file)
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"{file}: a configuration has at most {MOST_BYTES:,} bytes. Check the path.")
    document = _parse(file.read_bytes(), str(file)) or {}
    if not isinstance(document, dict):
        raise InputError(f"{file}: expected lines such as `model: hetsann` and `epochs: 50`.")
    settings = {name: value for name, value in document.items() if value is not None}
    try:
        for name in settings:
            check_choice("setting", name, [setting.name for setting in fields(TrainConfig)])
        TrainConfig(**settings)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return settings


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise InputError(f"--option takes NAME=VALUE, such as learning_rate=0.01; got {text!r}.")
    return name.strip().replace("-", "_"), _parse(value, f"--option {name}")


def _parse(text: str | bytes, where: str) -> Any:
    import yaml

    try:
        return _with_numbers(yaml.safe_load(text))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark and isinstance(text, bytes) else ""
        raise InputError(f"{where}{line}: not YAML ({getattr(error, 'problem', None) or error}).") from None


def _with_numbers(value: Any) -> Any:
    """PyYAML reads 1e-3 as text, since YAML 1.1 wants a dot and a sign in it."""
    if isinstance(value, dict):
        return {name: _with_numbers(item) for name, item in value.items()}
    if isinstance(value, str) and value[-1:].isdigit():
        with suppress(ValueError):
            return float(value)
    return value
