"""The model against the best baseline, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from dgl_hvgae.evaluation.ranking import Ranking, interval
from dgl_hvgae.scoring.metrics import MAIN_METRIC

MOST_SENTENCES = 6


def verdict(label: str, model: Ranking, baselines: Mapping[str, Ranking]) -> dict[str, Any]:
    """`baselines` go by their titles. A gap is clear when the interval of the paired difference leaves out 0."""
    title = max(baselines, key=lambda title: baselines[title].figures[MAIN_METRIC])
    ours, theirs = model.figures[MAIN_METRIC], baselines[title].figures[MAIN_METRIC]
    low, high = interval(model.draws(MAIN_METRIC) - baselines[title].draws(MAIN_METRIC)).tolist()
    is_clear, metric = low > 0 or high < 0, MAIN_METRIC.upper()
    if theirs > ours:
        text = f"On '{label}', {title} beats the model: {metric} {theirs:.3f} against {ours:.3f}."
    elif theirs == ours:
        text = f"On '{label}', the model is no better than {title}: both have {metric} {ours:.3f}."
    else:
        text = f"On '{label}', the model beats the best baseline, {title}: {metric} {ours:.3f} against {theirs:.3f}."
    if not is_clear and theirs != ours:
        text += " The gap is within chance."
    return {"best_baseline": title, "beaten": theirs > ours, "clear": is_clear, "gap": [low, high], "message": text}


def summary(verdicts: Sequence[Mapping[str, Any]], relations: int) -> list[str]:
    """A sentence for each verdict, or one for all where they are many."""
    if len(verdicts) <= MOST_SENTENCES:
        return [own["message"] for own in verdicts]
    beaten = [own for own in verdicts if own["beaten"]]
    if not beaten:
        return [f"No baseline beats the model on any of the {relations} relations."]
    clear = sum(own["clear"] for own in beaten)
    return [f"A baseline beats the model on {len(beaten)} of {relations} relations; on {clear}, by more than chance."]
