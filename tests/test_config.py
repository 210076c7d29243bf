import json
from dataclasses import asdict, dataclass
from typing import Annotated

import numpy as np
import pytest

from dgl_hvgae.config import Bounds, Count, OneOf, Settings, Share, SplitConfig, TrainConfig, with_options
from dgl_hvgae.errors import InputError


@dataclass(frozen=True)
class Example(Settings):
    width: Count = 8
    dropout: Share = 0.0
    share: Annotated[float, Bounds(above=0, below=0.9)] = 0.1
    widths: tuple[Count, ...] = (4,)
    pooling: Annotated[str, OneOf(("mean", "max"))] = "mean"
    limit: Count | None = None
    bias: bool = True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 0}, "The option width must be 1 or more; got 0."),
        ({"width": 1.5}, "width must be a whole number; got 1.5"),
        ({"width": True}, "width must be a whole number; got True"),
        ({"dropout": 1}, "dropout must be 0 or more and below 1; got 1.0"),
        ({"dropout": float("nan")}, "dropout must be a finite number"),
        ({"dropout": 10**400}, "dropout must be a finite number"),
        ({"share": 0.9}, "share must be above 0 and below 0.9"),
        ({"widths": 4}, "widths must be a list"),
        ({"widths": [4, 0]}, "widths must be 1 or more; got 0"),
        ({"pooling": "maxx"}, "Unknown pooling 'maxx'. Did you mean 'max'?"),
        ({"limit": -1}, "limit must be 1 or more"),
        ({"bias": 1}, "bias must be true or false"),
    ],
)
def test_an_unfit_value_is_refused_by_name_however_it_is_given(options, message):
    for build in (lambda: Example(**options), lambda: with_options(Example(), options)):
        with pytest.raises(InputError) as refusal:
            build()
        assert message in str(refusal.value)


def test_an_unknown_option_is_refused_with_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'dropout'"):
        with_options(Example(), {"droput": 0.1})


def test_numpy_values_become_plain_ones():
    options = {"width": np.int64(3), "dropout": np.float32(0.5), "widths": np.array([2, 3]), "bias": np.False_}
    settings = with_options(Example(), options)
    assert settings == Example(width=3, dropout=0.5, widths=(2, 3), bias=False)
    config = TrainConfig(seed=np.uint8(1), epochs=np.int32(2), options={**options, "heads": [np.int64(1)]})
    stored = json.loads(json.dumps([asdict(settings), asdict(config), asdict(SplitConfig(seed=np.int64(4)))]))
    assert (stored[0]["width"], stored[1]["options"]["heads"], stored[2]["seed"]) == (3, [1], 4)
