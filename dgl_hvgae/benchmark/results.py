"""A benchmark's means and deviations, as Markdown, CSV and JSON."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.benchmark.protocols import Protocol
from dgl_hvgae.scoring.metrics import RANKING_METRICS
from dgl_hvgae.storage.atomic import PathLike, replacing
from dgl_hvgae.storage.tables import write_table

FIGURES = ("auc", "ap", *RANKING_METRICS)
SHOWN_RANKING = ("ndcg@20", "mrr")
EASIER_TASK = (
    "† Not the same task: this model scores only pairs of a relation's node types, so it rejects the other negatives "
    "for free. Its AUC and AP cannot be compared with the other rows or with the published figures."
)
Row = dict[str, Any]


def summary_row(dataset: str, model: str, noise: float, runs: Sequence[Row], published: Mapping[str, Any]) -> Row:
    row: Row = {"dataset": dataset, "model": model, "noise": noise, "runs": len(runs)}
    for name in (*FIGURES, "seconds"):
        values = [run[name] for run in runs if run[name] is not None]
        row[name] = float(np.mean(values)) if values else None
        row[f"{name}_deviation"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    auc, ap = (None if noise else published.get("figures", {}).get(model)) or (None, None)
    return {
        **row,
        "test_links": runs[0]["test_links"],
        "easier_task": any(run.get("easier_task", False) for run in runs),
        "published_auc": auc,
        "published_ap": ap,
        "published_in": published["source"] if auc else None,
    }


@dataclass(frozen=True, repr=False)
class Results:
    """`rows` has one for each dataset, model and share of noise. `reused` runs came from an earlier call."""

    protocol: Protocol
    rows: list[Row]
    reused: int = 0

    def to_dict(self) -> dict[str, Any]:
        rows = [{**row, "protocol": self.protocol.name} for row in self.rows]
        return {
            "protocol": self.protocol.name,
            "leaks": self.protocol.leaks,
            "note": self.protocol.label,
            "results": rows,
        }

    def save(self, folder: PathLike) -> None:
        """Write `<protocol>.md`, `.json` and `.csv`."""
        stem, document = Path(folder) / self.protocol.name, self.to_dict()
        for suffix, text in ((".md", repr(self)), (".json", json.dumps(document, indent=2))):
            with replacing(stem.with_suffix(suffix)) as temporary:
                temporary.write_text(text + "\n", encoding="utf-8")
        rows = [{**row, "leaks": self.protocol.leaks} for row in document["results"]]
        write_table([pa.Table.from_pylist(rows)], stem.with_suffix(".csv"))

    def __repr__(self) -> str:
        """Markdown that also reads well on a terminal."""
        rows = self.rows
        columns = {name.capitalize(): [_literal(row[name]) for row in rows] for name in ("dataset", "model")}
        columns["Model"] = [name + " †" * row["easier_task"] for name, row in zip(columns["Model"], rows, strict=True)]
        if any(row["noise"] for row in rows):
            columns["Noise"] = [f"{100 * row['noise']:g}%" for row in rows]
        for name in ("auc", "ap", *(() if self.protocol.leaks else SHOWN_RANKING)):
            columns[name.upper()] = [_mean_and_deviation(row, name) for row in rows]
        sources = dict.fromkeys(f"- {row['dataset']}: {row['published_in']}" for row in rows if row["published_in"])
        if sources:
            columns["Published"] = [
                f"{row['published_auc']:.3f} / {row['published_ap']:.3f}" if row["published_in"] else "" for row in rows
            ]
        columns["Runs"] = [str(row["runs"]) for row in rows]
        columns["Seconds"] = [f"{row['seconds']:.1f}" for row in rows]
        lines = [self.protocol.label, "", *_markdown_table(columns)]
        if any(row["easier_task"] for row in rows):
            lines += ["", EASIER_TASK]
        if sources:
            caveat = "" if self.protocol.leaks else " On graphs with several types they come from a looser protocol."
            lines += ["", f"Published figures are AUC / AP.{caveat}", "", *sources]
        return "\n".join(lines)


def _mean_and_deviation(row: Row, name: str) -> str:
    mean, deviation = row[name], row[f"{name}_deviation"]
    return "" if mean is None else f"{mean:.3f}" + ("" if deviation is None else f" ± {deviation:.3f}")


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", " ".join(text.split()))


def _markdown_table(columns: Mapping[str, list[str]]) -> list[str]:
    padded = []
    for head, cells in columns.items():
        width = max(map(len, [head, *cells]))
        padded.append([cell.ljust(width) for cell in (head, "-" * width, *cells)])
    return [f"| {' | '.join(line)} |" for line in zip(*padded, strict=True)]
