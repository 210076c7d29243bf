"""Nested settings from YAML or a Python dict, whose errors name the file and the line."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.tables import check_file

FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class _Located(dict[str, Any]):
    """A mapping that knows the line of each key."""

    lines: dict[str, int]


@dataclass(frozen=True)
class Setting:
    """One value, where it stands, and the key that holds it."""

    value: Any
    file: str
    key: str = "the file"
    line: int | None = None

    def fail(self, message: object) -> NoReturn:
        raise InputError(f"{self.file}{f', line {self.line}' if self.line else ''}: {message}")

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, Mapping)

    def __getitem__(self, key: str) -> "Setting":
        """The setting under `key`, which is false if it is absent."""
        line = getattr(self.value, "lines", {}).get(key, self.line)
        return Setting(self.value.get(key) if self else None, self.file, f"`{key}`", line)

    def entries(self, allowed: Collection[str] | None = None, required: Collection[str] = ()) -> dict[str, "Setting"]:
        if self and not self.is_mapping:
            keys = f" The keys are: {', '.join(allowed)}." if allowed else ""
            self.fail(f"{self.key} must hold `key: value` lines.{keys}")
        for key in self.value or ():
            if allowed is not None and key not in allowed:
                self[key].fail(unknown("key", str(key), allowed))
        for key in required:
            if not self[key]:
                self.fail(f"{self.key} needs `{key}`. Add it.")
        return {str(key): self[key] for key in self.value or ()}

    def each(self) -> list["Setting"]:
        """The members of a list. A lone value is a list of one."""
        members = self.value if isinstance(self.value, list | tuple) else [self.value] * bool(self)
        lines = [min(getattr(member, "lines", {}).values(), default=self.line) for member in members]
        key = f"an entry of {self.key}"
        return [Setting(member, self.file, key, line) for member, line in zip(members, lines, strict=True)]

    def text(self) -> str:
        if not isinstance(self.value, str | int) or self.value == "":
            self.fail(f"{self.key} must be a name or other text. Put it in quotes if it holds `:`, `[` or `{{`.")
        return str(self.value)

    def optional(self) -> str | None:
        return self.text() if self else None

    def choice(self, choices: Collection[str]) -> str:
        word = self.text().strip().lower()
        if word not in choices:
            self.fail(unknown(f"value of {self.key}", self.text(), choices))
        return word

    def flag(self) -> bool | None:
        return FLAGS[self.choice(FLAGS)] if self else None


def read_settings(path: Path) -> Setting:
    """Every scalar stays text, so that a column called `no`, `007` or `NULL` keeps its name."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            located = _Located()
            located.lines = {}
            for key_node, value_node in node.value:
                key, line = self.construct_scalar(key_node), key_node.start_mark.line + 1
                if key in located:
                    raise InputError(f"{path}, line {line}: `{key}` is also on line {located.lines[key]}. Keep one.")
                is_empty = value_node.value == "" and not value_node.style
                located[key], located.lines[key] = None if is_empty else self.construct_object(value_node, True), line
            return located

    check_file(path, limits.DESCRIPTION_BYTES)
    try:
        return Setting(yaml.load(path.read_bytes(), Loader), str(path))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        Setting(None, str(path), line=mark and mark.line + 1).fail(
            f"not valid YAML ({problem}). Indent with spaces, save as UTF-8, and quote text that holds `:` or `|`."
        )
