"""What a run remembers of its updates, and when they call for training again."""

from typing import TYPE_CHECKING

from dgl_hvgae.graph.dataset import Dataset

if TYPE_CHECKING:
    from dgl_hvgae.api.updating import GraphUpdate

Facts = dict[str, float | str]

MOST_CHANGED = 0.5


def facts_after(facts: Facts, before: Dataset, update: "GraphUpdate") -> Facts:
    """`facts` with the number of `updates`, of `trained_links`, and of the `changed_links` since then."""
    changes = update.changes
    return {
        **facts,
        "updates": int(facts.get("updates", 0)) + 1,
        "trained_links": facts.get("trained_links", sum(map(len, before.links.values()))),
        "changed_links": int(facts.get("changed_links", 0)) + changes.new_links + changes.removed_links,
        "update_checksums": " ".join(update.checksums),
    }


def changed_share(facts: Facts) -> float:
    return float(facts.get("changed_links", 0)) / max(float(facts.get("trained_links", 1)), 1)


def is_retrain_due(facts: Facts) -> bool:
    return changed_share(facts) >= MOST_CHANGED


def retrain_advice(facts: Facts) -> str:
    state = f"Updates have changed {changed_share(facts):.1%} of the links since training"
    if is_retrain_due(facts):
        return f"{state}, so a retrain is due."
    return f"{state}. A retrain is due at {MOST_CHANGED:.0%}."
