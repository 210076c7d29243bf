"""One drafted entry of graph.yaml, with the reasons for it."""

from dataclasses import dataclass, field

from dgl_hvgae.readers.drafting.profile import Entry, Profile, Reference
from dgl_hvgae.readers.table import listed


@dataclass
class DraftedEntry:
    """The keys of an entry of `nodes` or `edges`, a line for each guess, and the columns that it uses."""

    profile: Profile
    keys: Entry = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)
    references: dict[str, Reference] = field(default_factory=dict)  # those that the entry relies on

    def add(self, key: str, value: object, column: str, line: str) -> None:
        self.keys[key] = value
        self.used.append(column)
        self.lines.append(line)

    def unused(self) -> list[str]:
        return [name for name in self.profile.columns if name not in self.used]

    def explanation(self) -> str:
        unused = [f"not used: {listed(names, 20)}"] if (names := self.unused()) else []
        return "\n  ".join([f"{self.profile.label}: {self.lines[0]}", *self.profile.remarks, *self.lines[1:], *unused])

    def end(self, column: str, reference: Reference | None, node_type: str) -> tuple[Entry, str]:
        """The keys for a column of ids, and the words for it. It has the `node_type` if it refers to no table."""
        self.used.append(column)
        if reference is None:
            return {"type": node_type, "column": column}, f"{node_type} (no table lists them)"
        self.references[column] = reference
        types = [str(table.node_type) for table in reference.tables]
        keys = {"type": types if len(types) > 1 else types[0], "column": column}
        keys |= {"separator": reference.separator} if reference.separator else {}
        return keys, f"{' or '.join(types)} ({reference.share:.0%} of its ids match)"
