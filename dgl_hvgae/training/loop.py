"""Epochs, with early stopping, the best weights kept, a progress bar and exact resuming."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import nn

from dgl_hvgae.errors import HvgaeWarning, TrainingError
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.storage.codec import State
from dgl_hvgae.training.session import Session

WORK_PER_SAVE = 50  # seconds of training for each second spent on checkpoints
FIRST_GUESS_BYTES_PER_SECOND = 3e8
DECIDED_BY_THE_MACHINE = ("batching", "processes", "device")  # no settings, so a resumed job may differ in them


@contextmanager
def torch_seed(seed: int, *purpose: object) -> Iterator[None]:
    """Inside, torch's random stream depends on the arguments alone. The caller's stream is put back afterwards."""
    derived = int(seeded(seed, *purpose).integers(2**63))
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(derived)
        if gpus:
            torch.cuda.manual_seed(derived)
        yield


def check_finite(value: float, what: str, epoch: int) -> float:
    if not math.isfinite(value):
        raise TrainingError(
            f"The {what} is {value} in epoch {epoch}. Lower the option learning_rate, or scale the features."
        )
    return value


@dataclass(frozen=True)
class Schedule:
    """The most epochs, and the most in a row without a better validation figure."""

    epochs: int
    patience: int | None  # None runs every epoch

    @classmethod
    def of(cls, exact_epochs: int | None, max_epochs: int, patience: int) -> "Schedule":
        return cls(max_epochs, patience) if exact_epochs is None else cls(exact_epochs, None)


class Optimizer(Protocol):
    def tensors(self) -> dict[str, torch.Tensor]:
        """Its live state by name, which a checkpoint saves and restores."""


class Loop:
    """Trains `network`, and leaves it with the weights of its best epoch, in evaluation mode."""

    def __init__(self, network: nn.Module, optimizer: Optimizer, session: Session, stage: str = "train") -> None:
        self.network, self.session, self.stage = network, session, stage
        self.weights = network.state_dict()
        self.best = {name: values.clone() for name, values in self.weights.items()}
        groups = {"weights": self.weights, "best": self.best, "adam": optimizer.tensors()}
        self.tensors = {f"{group}.{name}": values for group in groups for name, values in groups[group].items()}
        self.epoch, self.best_epoch, self.best_figure = 0, 0, -math.inf

    def run(self, train_epoch: Callable[[int], float], validate: Callable[[], float], schedule: Schedule) -> None:
        """`train_epoch(epoch)` gives the loss, and draws only on streams seeded by the epoch."""
        checkpoints = self.session.checkpoints
        if checkpoints and (saved := checkpoints.load()):
            self._restore(saved)
        save_seconds = sum(values.nbytes for values in self.tensors.values()) / FIRST_GUESS_BYTES_PER_SECOND
        saved_at = time.monotonic()
        with self._progress(schedule) as show:
            while not self._is_done(schedule):
                show(self._one_epoch(train_epoch, validate))
                started = time.monotonic()
                if checkpoints and started - saved_at >= WORK_PER_SAVE * save_seconds and not self._is_done(schedule):
                    checkpoints.save(self._state())
                    saved_at = time.monotonic()
                    save_seconds = saved_at - started
        self.network.load_state_dict(self.best)
        self.network.eval()
        self.session.facts.update(epochs=self.epoch, best_epoch=self.best_epoch)

    def _is_done(self, schedule: Schedule) -> bool:
        is_stale = schedule.patience is not None and self.epoch - self.best_epoch >= schedule.patience
        return is_stale or self.epoch >= schedule.epochs

    def _one_epoch(self, train_epoch: Callable[[int], float], validate: Callable[[], float]) -> str:
        self.epoch += 1
        self.network.train()
        loss = check_finite(train_epoch(self.epoch), "loss", self.epoch)
        self.network.eval()
        with torch.no_grad():
            figure = check_finite(validate(), "validation score", self.epoch)
        self.session.history.append({"stage": self.stage, "epoch": self.epoch, "loss": loss, "validation": figure})
        if figure > self.best_figure:
            self.best_epoch, self.best_figure = self.epoch, figure
            for name, values in self.weights.items():
                self.best[name].copy_(values)
        return f"loss {loss:.4f}, validation {figure:.4f}, best {self.best_figure:.4f} at {self.best_epoch}"

    @contextmanager
    def _progress(self, schedule: Schedule) -> Iterator[Callable[[str], None]]:
        if not self.session.progress:
            yield lambda _: None
            return
        from tqdm import tqdm

        with tqdm(desc=self.stage, total=schedule.epochs, initial=self.epoch, unit="epoch", leave=False) as bar:

            def show(text: str) -> None:
                bar.set_postfix_str(text, refresh=False)
                bar.update()

            yield show

    def _state(self) -> State:
        position = [self.epoch, self.best_epoch, self.best_figure]
        arrays = {name: values.to("cpu", copy=True).numpy() for name, values in self.tensors.items()}
        return State(
            {"position": position, "history": list(self.session.history), "course": self._hardware_facts}, arrays
        )

    @property
    def _hardware_facts(self) -> dict[str, float | str]:
        return {name: value for name, value in self.session.facts.items() if name in DECIDED_BY_THE_MACHINE}

    def _restore(self, state: State) -> None:
        self.epoch, self.best_epoch, self.best_figure = state.settings["position"]
        for name, before in state.settings["course"].items():
            if before != (now := self.session.facts.get(name, before)):
                message = f"The {name} went from {before} to {now}, so the weights will not be an unbroken run's."
                warnings.warn(message, HvgaeWarning, stacklevel=2)
        self.session.history[:] = state.settings["history"]
        for name, values in self.tensors.items():
            values.copy_(torch.tensor(state.arrays[name]).view_as(values))
