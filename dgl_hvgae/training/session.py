"""The surroundings of one fit: progress, checkpoints and the record of its epochs."""

from dataclasses import dataclass, field
from typing import Protocol

from dgl_hvgae.storage.codec import State


class Checkpoints(Protocol):
    def load(self) -> State | None:
        """What was last saved, when resuming."""

    def save(self, state: State) -> None:
        """Replace the checkpoint, atomically."""


@dataclass
class Session:
    progress: bool = False
    checkpoints: Checkpoints | None = None
    # A row for each epoch: `stage`, `epoch` (from 1), `loss`, and `validation` (higher is better) where measured.
    history: list[dict[str, float | str]] = field(default_factory=list)
    # What the fit chose, such as `best_epoch` and `loss`; JSON values.
    facts: dict[str, float | str] = field(default_factory=dict)
