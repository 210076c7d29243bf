"""A backtest as text, from the fields of its JSON."""

from collections.abc import Iterator

from dgl_hvgae.evaluation.backtest.questions import ALL, GROUPS, METRICS, NEW
from dgl_hvgae.evaluation.formatting import Fields, findings, paragraphs, text_table, wrapped
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.models.forecast.baselines import BASELINES
from dgl_hvgae.text import printable

GROUP_TITLES = dict(zip(GROUPS, ("all pairs", "repeats", "new pairs", "new sources"), strict=True))
TITLES = {"model": "the model", **{name: baseline.title for name, baseline in BASELINES.items()}}
LEGEND = (
    "Each window is forecast by a model that was fitted on the rows before it. NDCG@10 is the quality of a top 10, for "
    "the sources that had something to find. Promised and found count the top 10 of every source that was known by "
    "then, idle ones too."
)


def backtest_text(result: Fields) -> str:
    sections = [wrapped([*result["verdict"], *findings(result)])]
    for label, found in result["relations"].items():
        sections += [list(_ranking(label, found, result["horizon"])), list(_promises(found))]
    return paragraphs([*sections, wrapped([LEGEND])])


def ratio(check: Fields) -> str:
    """Promised over found."""
    return f"{check['promised'] / check['found']:.2f}" if check["found"] else "none"


def _ranking(label: str, found: Fields, horizon: str) -> Iterator[str]:
    windows = found["windows"]
    which = "window" if len(windows) == 1 else f"{len(windows)} windows"
    sample = ", for a seeded sample of the sources" * any(window["sampled"] for window in windows)
    length = Horizon.parse(horizon).in_words()
    yield printable(f"{label}: the last {which} of {length}, to {windows[-1]['until']}{sample}")
    rows = [[TITLES[name], *_cells(figures)] for name, figures in found["figures"].items()]
    for window in windows if len(windows) > 1 else ():
        rows.append([f"the model after {window['after']}", *_cells(window["figures"]["model"])])
    for count in ("sources", "pairs"):
        totals = (sum(window["ranked"][group][count] for window in windows) for group in GROUPS)
        rows.append([f"{count} to find" if count == "pairs" else f"{count} ranked", *map("{:,}".format, totals)])
    yield from text_table([METRICS[0].upper(), *GROUP_TITLES.values()], rows)


def _cells(figures: Fields) -> list[str]:
    return [f"{figures[group][METRICS[0]]:.3f}" if figures[group] else "none" for group in GROUPS]


def _promises(found: Fields) -> Iterator[str]:
    heads = [
        "Promised / found",
        "in the top 10s",
        "ratio",
        "surest tenth",
        "new only",
        "surest tenth",
        "active sources",
    ]
    rows = []
    for window in found["windows"]:
        every, new = window["calibration"][ALL], window["calibration"][NEW]
        ratios = map(ratio, (every, every["surest_tenth"], new, new["surest_tenth"]))
        active = f"{window['expected_active']:,.0f} / {window['sources']['active']:,}"
        rows.append([f"after {window['after']}", f"{every['promised']:,.0f} / {every['found']:,.0f}", *ratios, active])
    yield from text_table(heads, rows)
