"""A verdict in two plain sentences: how the lists did and on how many sources, and whether probabilities held."""

from collections.abc import Sequence
from typing import NamedTuple

from dgl_hvgae.evaluation.backtest.questions import ALL
from dgl_hvgae.evaluation.protocol import CHECK_FIELDS
from dgl_hvgae.reports.figures import Fields

FEW_SOURCES = 100
OUTCOMES = {"good": "better than", "unclear": "neither clearly better nor worse than", "bad": "worse than"}
PASSED = "Its probabilities passed their check against what really happened."
FAILED = "Its probabilities failed their check{where}, so do not take them at face value."
UNCHECKED = "Its probabilities could not be checked, so do not take them at face value."


class Verdict(NamedTuple):
    tone: str  # a key of `OUTCOMES`, and the class of its card, which is good only if the check was passed too
    text: str


def of_relation(label: str, source_type: str, figures: Fields) -> Verdict:
    """`figures` are one relation's, from an evaluation."""
    check = FAILED.format(where="") if _has_failed(figures) else PASSED if _is_checked(figures) else UNCHECKED
    test = f"a test on {_sources(figures['ranked_sources'])} of the type {source_type}"
    return _verdict(label, figures["verdict"], test, check)


def of_relations(relations: Sequence[Fields]) -> Verdict:
    tones = [_tone(figures["verdict"]) for figures in relations]
    counts = [figures["ranked_sources"] for figures in relations]
    outcomes = [
        f"{words} the best simple method on {tones.count(tone):,}" for tone, words in OUTCOMES.items() if tone in tones
    ]
    sizes = _sources(max(counts)) if min(counts) == max(counts) else f"{min(counts):,} to {max(counts):,} sources"
    failed, checked = sum(map(_has_failed, relations)), sum(map(_is_checked, relations))
    check = PASSED if checked else UNCHECKED
    if failed:
        check = f"Its probabilities failed their check on {failed:,} of them, so do not take those at face value."
    *first, last = outcomes[0], *(each.replace("the best simple method", "it") for each in outcomes[1:])
    lists = ", ".join([*first, f"and {last}" if first else last])
    return Verdict(
        _card(tones[0], check) if len(set(tones)) == 1 else "unclear",
        f"In tests of {len(tones):,} relations, on {sizes} each, the model's suggestions were {lists}. {check}",
    )


def of_forecast(label: str, found: Fields) -> Verdict:
    """`found` is one relation's backtest."""
    windows = found["windows"]
    sources = round(sum(window["ranked"][ALL]["sources"] for window in windows) / len(windows))
    test, where = f"a test on one past period with {_sources(sources)}", ""
    failed = sum(bool(window["failures"]) for window in windows)
    if len(windows) > 1:
        test = f"a test on {len(windows)} past periods with {_sources(sources)} on average"
        where = f" in {failed} of those periods"
    is_checked = any(window["calibration"][ALL]["bins"] for window in windows)
    check = FAILED.format(where=where) if failed else PASSED if is_checked else UNCHECKED
    if ALL not in found["verdicts"]:
        return Verdict("unclear", f"No known source of '{label}' had an event in the periods of the test. {check}")
    return _verdict(label, found["verdicts"][ALL], test, check)


def _verdict(label: str, verdict: Fields, test: str, check: str) -> Verdict:
    tone = _tone(verdict)
    rival = "those of the best simple method"
    lists = f"In {test}, the model's suggestions for '{label}' were {OUTCOMES[tone]} {rival}."
    return Verdict(_card(tone, check), f"{lists} {check}")


def _card(tone: str, check: str) -> str:
    return "unclear" if tone == "good" and check != PASSED else tone


def _tone(verdict: Fields) -> str:
    return "unclear" if not verdict["clear"] else "bad" if verdict["beaten"] else "good"


def _sources(count: int) -> str:
    return f"{'only ' * (count < FEW_SOURCES)}{count:,} source{'s' * (count != 1)}"


def _has_failed(figures: Fields) -> bool:
    return any(figures[name]["failures"] for name in CHECK_FIELDS if name in figures)


def _is_checked(figures: Fields) -> bool:
    return bool(figures["calibration"]["bins"])
