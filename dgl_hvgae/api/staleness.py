"""What a run remembers of its updates, and when they call for training again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

if TYPE_CHECKING:
    from dgl_hvgae.api.updating import GraphUpdate

Facts = dict[str, float | str]

MOST_CHANGED = 0.5  # see perf/updates.py
COUNTED = {"links": "the links", "target_links": "the links to predict"}


def facts_after(facts: Facts, before: Dataset, targets: Sequence[Relation], update: "GraphUpdate") -> Facts:
    """`facts` with the number of `updates`, and of the links that were trained on and that have changed since."""
    after: Facts = {"updates": int(facts.get("updates", 0)) + 1, "update_checksums": " ".join(update.checksums)}
    for kind, relations in zip(COUNTED, (before.links, targets), strict=True):
        changed = sum(update.changed_links[each] for each in relations)
        after[f"trained_{kind}"] = facts.get(f"trained_{kind}", sum(len(before.links[each]) for each in relations))
        after[f"changed_{kind}"] = int(facts.get(f"changed_{kind}", 0)) + changed
    return {**facts, **after}


def changed_share(facts: Facts) -> tuple[float, str]:
    """The larger share that has changed, and of what. Large side relations must not hide a change of the targets."""
    shares = [
        (float(facts.get(f"changed_{kind}", 0)) / max(float(facts.get(f"trained_{kind}", 1)), 1), words)
        for kind, words in COUNTED.items()
    ]
    return max(shares, key=lambda share: share[0])


def is_retrain_due(facts: Facts) -> bool:
    return changed_share(facts)[0] >= MOST_CHANGED


def retrain_advice(facts: Facts) -> str:
    share, words = changed_share(facts)
    state = f"Updates have changed {share:.1%} of {words} since training"
    if is_retrain_due(facts):
        return f"{state}, so a retrain is due."
    return f"{state}. A retrain is due at {MOST_CHANGED:.0%}."
