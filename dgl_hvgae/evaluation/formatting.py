"""An evaluation as text, from the fields of its JSON."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dgl_hvgae.scoring.metrics import RANKING_METRICS
from dgl_hvgae.text import printable

Fields = Mapping[str, Any]
WIDTH = 118
LEGEND = (
    "NDCG@20 is the quality of a top 20, and recall@20 the share of the test links in it. MRR is the mean of 1 / rank, "
    "and hits@k the share ranked k or better. AUC is how often a test link outscores a non-link ({}); 0.5 is chance."
)
LABELS_LEGEND = (
    "F1 is that of a linear classifier in {} folds: macro is the mean over classes, and micro the share of nodes that "
    "it gets right. NMI and ARI say how well k-means clusters match the classes, from 0 to 1."
)
LABEL_METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "nmi": "NMI", "ari": "ARI"}
LABEL_BASELINES = {"attributes": "the raw attributes", "majority": "the majority class"}
NEGATIVES = {
    "degree": "equally popular",
    "typed": "random pairs",
    "hard": "near misses",
    "known": "known negatives",
    "any": "any two nodes",
}
GROUPS = {"0": "source with no link", "new": "new source", "unseen": "an end never seen", "return": "return link"}
MOST_IN_FULL, MOST_ROWS, MOST_FINDINGS = 4, 20, 10


def evaluation_text(result: Fields) -> str:
    """Verdict and leaks first; then the largest relations in full, and a row for each."""
    relations = dict(sorted(result["relations"].items(), key=lambda item: -item[1]["test_links"]))
    sections = [wrapped([*result["verdict"], *findings(result)])]
    if result["baselines"]:
        sections += [list(_relation(label, relations[label], result)) for label in list(relations)[:MOST_IN_FULL]]
    if len(relations) > 1 or not result["baselines"]:
        sections.append(list(_overview(relations, result)))
    sections.append(wrapped([LEGEND.format(NEGATIVES[result["protocol"]["negatives"]])]))
    if result["labels"]:
        sections += [list(_classes(name, found)) for name, found in result["labels"]["types"].items()]
        sections.append(wrapped([LABELS_LEGEND.format(result["labels"]["folds"])]))
    return paragraphs(sections)


def paragraphs(sections: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def findings(result: Fields) -> Iterator[str]:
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
    rows = [[label, f"{found['test_links']:,}", *ranking_cells(found), auc_cell(found)] for label, found in shown]
    yield from text_table(["", "test links", *ranking_heads(), "AUC/AP"], rows)
    if len(relations) > MOST_ROWS:
        yield f"These are the largest {MOST_ROWS} of {len(relations):,} relations; overall and --json cover all."
    if (strict := result["overall"].get("unseen_as_misses")) and strict["links"]:
        yield (
            f"{strict['links']:,} test links have a node or a relation that training never saw. "
            f"If they count as misses, MRR is {strict['mrr']:.3f}."
        )
    if sampled := [found for found in relations.values() if found["ranked_sources"] < found["sources"]]:
        ranked, sources = (sum(found[name] for found in sampled) for name in ("ranked_sources", "sources"))
        which = "" if len(relations) == 1 else f"For {len(sampled):,} of the relations: "
        yield f"{which}{ranked:,} of {sources:,} sources were ranked, as a seeded sample."


def _relation(label: str, figures: Fields, result: Fields) -> Iterator[str]:
    is_sampled = figures["ranked_sources"] < figures["sources"]
    sample = f"a seeded sample of {figures['ranked_sources']:,} of " if is_sampled else ""
    yield (
        f"{printable(label)}: {figures['test_links']:,} test links; {sample}{figures['sources']:,} sources, "
        f"each ranked against {figures['candidates']:,} candidates"
    )
    peers = [(peer["title"], peer["relations"].get(label)) for peer in result["baselines"].values()]
    contenders = [(name, found) for name, found in [("the model", figures), *peers] if found]
    rows = [[name, *ranking_cells(found)] for name, found in contenders]
    rows.insert(1, ["  ± (95%)", *(f"{(high - low) / 2:.3f}" for low, high in figures["intervals"].values())])
    rows.append(["the model, by kind of test link"])
    rows += [[f"  {_group(band['degree'])} ({band['links']:,})", *ranking_cells(band)] for band in figures["by_degree"]]
    yield from text_table(["Ranking all candidates", *ranking_heads()], rows)
    yield ""
    kinds = [kind for kind, found in figures["negatives"].items() if kind != "known" or found["auc"] is not None]
    rows = [[name, *(auc_cell(found["negatives"][kind]) for kind in kinds)] for name, found in contenders]
    yield from text_table(["AUC/AP against", *map(NEGATIVES.__getitem__, kinds)], rows)
    yield ""
    yield from wrapped([*_left_out(figures), *_checks(figures)])


def _left_out(figures: Fields) -> Iterator[str]:
    if figures["split"] == "given":
        return
    if 0 < figures["unseen_links"] < figures["test_links"] and figures["split"] != "time":
        yield (
            f"{figures['unseen_links']:,} test links have an end that is known through test links alone. They count "
            "in AUC and AP, and are ranked on a row of their own."
        )
    if 0 < figures["return_links"] < figures["test_links"]:
        yield f"{figures['return_links']:,} test links return a known link. They count only on a row of their own."


def _checks(figures: Fields) -> Iterator[str]:
    if (promises := figures.get("calibration")) and promises["bins"]:
        bands = ", ".join(
            f"{row['promised']:.1%} → {row['found']:.1%}{' for new sources' * row['new_sources']}"
            for row in promises["bins"]
        )
        scaled = ", scaled up from the sample" if figures["ranked_sources"] < figures["sources"] else ""
        yield (
            f"The probabilities in every source's top 20 promised {promises['promised']:,.0f} links, and "
            f"{promises['found']:,.0f} were found{scaled}. By band, promised → found: {bands}."
        )
    if sets := figures.get("answer_sets"):
        yield (
            f"To hold {sets['promised']:.0%} of the missing links, a list needs {sets['size']:,} places. "
            f"Such lists held {sets['covered']:.1%} of the test links."
        )
    if doubt := figures.get("uncertainty"):
        yield (
            f"{doubt['precision@10']:.1%} of the top 10 were test links: {doubt['surest_half']:.1%} for the surest "
            f"half of the sources, and {doubt['highest_degree_half']:.1%} for the half with most links."
        )
        signals = {
            "the uncertainty column": "beyond_score_and_degree",
            "the posterior's spread": "posterior_beyond_score_and_degree",
        }
        parts = [
            f"{name} at {doubt[key]['correlation']:+.2f} ± {doubt[key]['margin']:.2f}"
            for name, key in signals.items()
            if doubt[key]
        ]
        yield f"Among sources of like score and degree, errors correlate with {', and with '.join(parts)}."


def _classes(node_type: str, figures: Fields) -> Iterator[str]:
    sample = f"a seeded sample of {figures['nodes']:,} of " if figures["nodes"] < figures["labelled"] else ""
    left_out = f"; {figures['supervised']:,} more supervised training and do not count" if figures["supervised"] else ""
    yield f"{printable(node_type)}: {sample}{figures['labelled']:,} nodes in {figures['classes']:,} classes{left_out}"
    baselines = {LABEL_BASELINES[name]: found for name, found in figures["baselines"].items()}
    rows = [
        [title, *(f"{found[metric]:.3f}" for metric in LABEL_METRICS)]
        for title, found in {"the embeddings": figures, **baselines}.items()
    ]
    yield from text_table(["Telling classes from", *LABEL_METRICS.values()], rows)


def _group(degree: str) -> str:
    return GROUPS.get(degree, f"source with {degree} links")


def ranking_heads() -> list[str]:
    return [name.upper() if name.startswith(("mrr", "ndcg")) else name for name in RANKING_METRICS]


def ranking_cells(figures: Fields) -> list[str]:
    return [f"{figures[name]:.3f}" for name in RANKING_METRICS]


def auc_cell(figures: Fields) -> str:
    return "none" if figures["auc"] is None else f"{figures['auc']:.3f}/{figures['ap']:.3f}"


def text_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    lines = [[printable(cell) for cell in row] + [""] * (len(heads) - len(row)) for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()


def wrapped(sentences: Sequence[str]) -> list[str]:
    return [textwrap.fill(printable(sentence), WIDTH, subsequent_indent="  ") for sentence in sentences]
