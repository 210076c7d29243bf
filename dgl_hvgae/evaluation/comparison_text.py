"""A comparison of runs as text, from the fields of its JSON."""

from collections.abc import Iterator

from dgl_hvgae.evaluation.formatting import (
    MOST_IN_FULL,
    Fields,
    auc_cell,
    paragraphs,
    ranking_cells,
    ranking_heads,
    text_table,
    wrapped,
)
from dgl_hvgae.scoring.metrics import MAIN_METRIC
from dgl_hvgae.text import printable

LEGEND = (
    "The last column is how far a run's NDCG@20 lies behind the first row's, with its 95% interval. The intervals "
    "cover the luck of the test links, and not that of training: for that, train with several seeds."
)


def comparison_text(result: Fields) -> str:
    """The verdict, then a table for all relations together and one for each of the largest."""
    relations = sorted(result["relations"].items(), key=lambda item: -item[1]["test_links"])
    shown = ([("overall", result["overall"])] if len(relations) > 1 else []) + relations[:MOST_IN_FULL]
    more = f"These are the largest {MOST_IN_FULL} of {len(relations):,} relations; overall and --json cover all."
    return paragraphs(
        [
            wrapped([*result["verdict"], *(f"Note: {warning}" for warning in result["warnings"])]),
            *(list(_runs_table(label, found, result["runs"])) for label, found in shown),
            wrapped([more] * (len(relations) > MOST_IN_FULL) + [LEGEND]),
        ]
    )


def _runs_table(label: str, found: Fields, runs: Fields) -> Iterator[str]:
    yield f"{printable(label)}: {found['test_links']:,} test links"
    gaps = ["", *(_gap(pair[MAIN_METRIC]) for pair in found["differences"][: len(runs) - 1])]
    rows = [
        [name, runs[name]["model"], *ranking_cells(figures), auc_cell(figures), gap]
        for (name, figures), gap in zip(found["runs"].items(), gaps, strict=True)
    ]
    yield from text_table(["run", "model", *ranking_heads(), "AUC/AP", "behind the best"], rows)


def _gap(lead: Fields) -> str:
    return f"{lead['difference']:.3f} ± {lead['interval'][1] - lead['difference']:.3f}"
