"""What `TrainConfig.options` can change in a forecast."""

from dataclasses import dataclass

from dgl_hvgae.config import Count, NonNegative, Positive, Settings, TrainConfig, check_choice, with_options
from dgl_hvgae.models.forecast.blocks import BLOCKS


@dataclass(frozen=True)
class ForecastSettings(Settings):
    without: tuple[str, ...] = ()  # any blocks to leave out, by name
    windows: Count | None = None  # to learn from; by default 10, and more where they are small
    lists: Count = 2500  # the most active sources that are sampled from one window
    hidden: Count = 64
    epochs: Count = 6
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.without:
            check_choice("block", name, list(BLOCKS))
        self.require("without", "activity" not in self.without, "keep activity, which tells idle sources apart")

    @classmethod
    def of(cls, config: TrainConfig) -> "ForecastSettings":
        return with_options(cls(epochs=config.epochs or cls.epochs), config.options)

    @property
    def blocks(self) -> list[str]:
        return [name for name in BLOCKS if name not in self.without]
