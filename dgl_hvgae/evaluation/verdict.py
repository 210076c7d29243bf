"""The model against the best baseline, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dgl_hvgae.evaluation.ranking import Ranking, interval
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.scoring.metrics import MAIN_METRIC

MOST_SENTENCES = 6
SMALLEST_GAP = 0.001  # the last digit that is shown
WIN_PERCENTILE = 0.5  # at the 2.5 of the intervals, noise would win on one relation in 40


def verdict(label: str, model: Ranking, baselines: Mapping[str, Ranking]) -> dict[str, Any]:
    """`baselines` go by their titles."""
    title = max(baselines, key=lambda title: baselines[title].figures[MAIN_METRIC])
    figures = model.figures[MAIN_METRIC], baselines[title].figures[MAIN_METRIC]
    gaps = model.draws(MAIN_METRIC) - baselines[title].draws(MAIN_METRIC)
    return paired_verdict(f"'{label}'", title, figures, gaps, MAIN_METRIC)


def paired_verdict(subject: str, title: str, figures: tuple[float, float], gaps: Floats, metric: str) -> dict[str, Any]:
    """The model's NDCG and a baseline's. A loss is clear by the 95% interval of the `gaps`, a win by its 99% one."""
    ours, theirs = figures
    low, high = interval(gaps).tolist()
    is_clear = (float(np.percentile(gaps, WIN_PERCENTILE)) > 0 or high < 0) and abs(ours - theirs) > SMALLEST_GAP
    metric = f"the quality of the top {metric.partition('@')[2]} ({metric.upper()}) is"
    if not is_clear:
        text = f"there is no clear difference between the model and the best baseline, {title}: {metric} "
        text += f"{ours:.3f} against {theirs:.3f}"
    elif theirs > ours:
        text = f"{title} beats the model: {metric} {theirs:.3f} against {ours:.3f}"
    else:
        text = f"the model beats the best baseline, {title}: {metric} {ours:.3f} against {theirs:.3f}"
    message = f"On {subject}, {text}."
    return {"best_baseline": title, "beaten": theirs > ours, "clear": is_clear, "gap": [low, high], "message": message}


def summary(verdicts: Sequence[Mapping[str, Any]]) -> list[str]:
    """A sentence for each verdict, or one for all where they are many."""
    if len(verdicts) <= MOST_SENTENCES:
        return [each["message"] for each in verdicts]
    lost = sum(each["clear"] and each["beaten"] for each in verdicts)
    unclear = sum(not each["clear"] for each in verdicts)
    return [
        f"Of {len(verdicts)} relations, the model beats every baseline on {len(verdicts) - lost - unclear}, "
        f"a baseline beats the model on {lost}, and there is no clear difference on {unclear}."
    ]


def losses(verdicts: Sequence[Mapping[str, Any]]) -> list[str]:
    """The sentences of `summary` that tell of a clear loss."""
    lost = [each["message"] for each in verdicts if each["clear"] and each["beaten"]]
    return summary(verdicts) if lost and len(verdicts) > MOST_SENTENCES else lost
