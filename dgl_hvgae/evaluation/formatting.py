"""An evaluation as text, from the fields of its JSON."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dgl_hvgae.scoring.metrics import RANKING_METRICS
from dgl_hvgae.text import printable

Fields = Mapping[str, Any]
WIDTH = 118
MOST_IN_FULL, MOST_ROWS, MOST_FINDINGS = 4, 20, 10


def screen(result: Fields) -> str:
    """Verdict and leaks first; then the largest relations in full, and a row for each."""
    relations = dict(sorted(result["relations"].items(), key=lambda item: -item[1]["test_links"]))
    sections = [_wrapped([*result["verdict"], *_findings(result)])]
    if result["baselines"]:
        sections += [list(_relation(label, relations[label], result)) for label in list(relations)[:MOST_IN_FULL]]
    if len(relations) > 1 or not result["baselines"]:
        sections.append(list(_overview(relations, result)))
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _findings(result: Fields) -> Iterator[str]:
    leaks = result["audit"] or []
    said = {*result["verdict"], *(leak["message"] for leak in leaks)}
    lines = [f"Leak: {leak['message']}" for leak in leaks if not leak["removed"]]
    lines += [f"Warning: {warning}" for warning in result["warnings"] if warning not in said]
    lines += [f"Leak removed: {leak['message']}" for leak in leaks if leak["removed"]]
    yield from lines[:MOST_FINDINGS]
    if len(lines) > MOST_FINDINGS:
        yield f"... and {len(lines) - MOST_FINDINGS} more, which --json lists."
    if result["audit"] == []:
        yield "The leak audit found nothing."


def _overview(relations: Mapping[str, Fields], result: Fields) -> Iterator[str]:
    shown = list(relations.items())[:MOST_ROWS] + ([("overall", result["overall"])] if len(relations) > 1 else [])
    kind = result["protocol"]["negatives"]
    rows = [[label, f"{own['test_links']:,}", *_ranking(own), _auc(own)] for label, own in shown]
    yield from _table(["", "test links", *_ranking_heads(), f"AUC/AP {kind}"], rows)
    if len(relations) > MOST_ROWS:
        yield f"These are the largest {MOST_ROWS} of {len(relations):,} relations; overall and --json cover all."
    if sampled := [own for own in relations.values() if own["ranked_sources"] < own["sources"]]:
        ranked, sources = (sum(own[name] for own in sampled) for name in ("ranked_sources", "sources"))
        which = "" if len(relations) == 1 else f"For {len(sampled):,} of the relations: "
        yield f"{which}{ranked:,} of {sources:,} sources were ranked, as a seeded sample."


def _relation(label: str, own: Fields, result: Fields) -> Iterator[str]:
    sample = f"a seeded sample of {own['ranked_sources']:,} of " if own["ranked_sources"] < own["sources"] else ""
    yield (
        f"{printable(label)}: {own['test_links']:,} test links; {sample}{own['sources']:,} sources, "
        f"each ranked against {own['candidates']:,} candidates"
    )
    peers = [(peer["title"], peer["relations"].get(label)) for peer in result["baselines"].values()]
    rows = [
        [name, *_ranking(figures), *map(_auc, figures["negatives"].values())]
        for name, figures in [("model", own), *peers]
        if figures
    ]
    rows.insert(1, ["  ± (95%)", *(f"{(high - low) / 2:.3f}" for low, high in own["intervals"].values())])
    rows += [[f"  {_band(band['degree'])} ({band['links']:,})", *_ranking(band)] for band in own["by_degree"]]
    rows.insert(len(rows) - len(own["by_degree"]), ["model, by degree (links)"])
    kinds = [f"AUC/AP {kind}" if at == 0 else kind for at, kind in enumerate(own["negatives"])]
    yield from _table(["", *_ranking_heads(), *kinds], rows)
    yield from _wrapped(list(_checks(own)))


def _checks(own: Fields) -> Iterator[str]:
    if 0 < own["unseen_links"] < own["test_links"]:
        yield f"{own['unseen_links']:,} links have an end that training never saw: in AUC and AP, but ranked apart."
    if promises := own.get("calibration"):
        bins = ", ".join(f"{row['promised']:.1%}/{row['found']:.1%}" for row in promises["bins"])
        scaled = ", scaled up from the sample" if own["ranked_sources"] < own["sources"] else ""
        totals = f"{promises['promised']:,.0f} links promised, {promises['found']:,.0f} found"
        yield f"Top 20{scaled}: {totals}; by band of probability {bins}."
    if sets := own.get("answer_sets"):
        yield f"Answer sets for {sets['promised']:.0%}: the top {sets['size']:,} hold {sets['covered']:.1%} of links."
    if doubt := own.get("uncertainty"):
        yield (
            f"Precision@10: {doubt['precision@10']:.3f}; surest half of the sources {doubt['surest_half']:.3f}; "
            f"half of highest degree {doubt['highest_degree_half']:.3f}."
        )
        told = {"uncertainty": "beyond_score_and_degree", "posterior spread": "posterior_beyond_score_and_degree"}
        parts = [
            f"{name} {doubt[key]['correlation']:+.2f} ± {doubt[key]['margin']:.2f}"
            for name, key in told.items()
            if doubt[key]
        ]
        yield f"Correlation with error, beyond score and degree: {'; '.join(parts)}."


def _band(degree: str) -> str:
    return {"0": "no training link", "unseen": "unseen end"}.get(degree, degree)


def _ranking_heads() -> list[str]:
    return [name.upper() if name.startswith(("mrr", "ndcg")) else name for name in RANKING_METRICS]


def _ranking(figures: Fields) -> list[str]:
    return [f"{figures[name]:.3f}" for name in RANKING_METRICS]


def _auc(figures: Fields) -> str:
    return "none" if figures["auc"] is None else f"{figures['auc']:.3f}/{figures['ap']:.3f}"


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    lines = [[printable(cell) for cell in row] + [""] * (len(heads) - len(row)) for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()


def _wrapped(sentences: Sequence[str]) -> list[str]:
    return [textwrap.fill(printable(sentence), WIDTH, subsequent_indent="  ") for sentence in sentences]
