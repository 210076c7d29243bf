"""An evaluation as text."""

from collections.abc import Mapping
from typing import Any


def screen(result: Mapping[str, Any]) -> str:
    rows = {**result["relations"], "overall": result["overall"]}
    return "\n".join(
        f"{name}: " + "  ".join(f"{key} {row[key] or 0:.3f}" for key in ("ndcg@20", "recall@20", "mrr", "auc", "ap"))
        for name, row in rows.items()
    )
