"""Scores of one relation as rows of output, in bounded memory."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.api.known_pairs import FOLDS, UNKNOWN, KnownPairs
from dgl_hvgae.api.rebuilds import supervisor
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.calibration.context import CONTEXT_K, SourceContext
from dgl_hvgae.calibration.probabilities import check_missing_share
from dgl_hvgae.calibration.uncertainty import POSTERIOR_SAMPLES, score_deviation, score_interval, source_uncertainty
from dgl_hvgae.errors import HvgaeWarning
from dgl_hvgae.graph.arrays import Floats, Ints, Mask, key_pairs, pair_keys, slices, take_rows
from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE, can_be_missing, excluded_pairs, linked_pairs
from dgl_hvgae.graph.memo import remembered
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.lists import ListFilter, Lists, Ranking, merged_lists
from dgl_hvgae.scoring.scorer import finite

if TYPE_CHECKING:
    from dgl_hvgae.explanation.explainer import Explainer

BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Columns:
    """What a row of output says beyond its score."""

    missing_share: float = DEFAULT_MISSING_SHARE  # of the true links; the probability is in proportion to it
    intervals: bool = False  # adds probability_low and probability_high, and the source's uncertainty
    why: bool = False  # adds the path that speaks most for each pair
    via: frozenset[Relation] | None = None  # the only relations that this path may follow

    def __post_init__(self) -> None:
        check_missing_share(self.missing_share)


class Leaders(NamedTuple):
    """The best scores of the S nodes whose context n pairs rest on."""

    nodes: Ints  # (S,)
    top_scores: Floats  # (S, CONTEXT_K)
    of_pair: Ints  # (n,) positions in `nodes`


class Answers:
    """With `reverse`, `top_k` lists sources for targets.

    A probability rests on the context of the end that the score was worked out from. That is the source's, whoever
    asks, unless the scorer works from the end that asks.
    """

    def __init__(self, graph: ScoredGraph, relation: Relation, columns: Columns, reverse: bool = False) -> None:
        self.graph, self.relation, self.columns, self.reverse = graph, relation, columns, reverse
        self.data, self.calibration, self._from_target = graph.data, graph.fitted.calibration, False
        if reverse and graph.scorer.scores_from_query(relation):
            own = self.calibration.reversed(relation) if self.data.links[relation].directed else self.calibration
            self.calibration, self._from_target = own or self.calibration, own is not None
        self._activity = self.calibration.activity(relation, self.data)

    def top_k(
        self, nodes: Ints | None, k: int, wanted: ListFilter | None = None, include_known: bool = False
    ) -> Iterator[pa.Table]:
        """With `include_known`, known links take their places by their scores when hidden."""
        shape = self.data.shape(self.relation)
        nodes, k = asking_nodes(nodes, shape[self.reverse]), min(k, shape[not self.reverse])
        head = CONTEXT_K if self.reverse == self._from_target else 1
        # Each block may have to build the graphs that hide the known links, so such blocks are larger.
        rows = BLOCK_ROWS * (FOLDS if include_known else 1)
        for block in slices(len(nodes), max(1, rows // max(k, head))):
            queries = nodes[block]
            lists = self._ranking(queries).top_k(k, wanted, head)
            row, place = np.nonzero(lists.best >= 0)
            has_context = head == CONTEXT_K and lists.unfiltered is not None
            leaders = Leaders(queries, cast(Floats, lists.unfiltered), row) if has_context else None
            ends = self._ends(queries[row], lists.best[row, place])
            table = self.table(*ends, place + 1, lists.scores[row, place], leaders)
            yield self._with_known(table, queries, lists, wanted) if include_known else table

    def pairs(self, source: Ints, target: Ints) -> Iterator[pa.Table]:
        """The pairs in their order, known ones scored as if hidden. A rank is a place among its source's pairs."""
        # Sorted and distinct, so that a scorer works out each source's evidence once.
        keys, positions = np.unique(pair_keys(source, target), return_inverse=True)
        source, target = key_pairs(keys)
        known = KnownPairs(self.graph, self.relation)
        folds, tables = known.folds(source, target), list[pa.Table]()
        if not self._can_hide(np.count_nonzero(folds != UNKNOWN)):
            folds[:] = UNKNOWN
        for fold in np.unique(folds) if len(folds) else [UNKNOWN]:
            answers = self if fold == UNKNOWN else Answers(known.hiding(fold), self.relation, self.columns)
            tables += answers._scored(source[folds == fold], target[folds == fold])
        table = pa.concat_tables(tables).take(np.argsort(np.argsort(folds, kind="stable")))
        table = with_ranks(table, ranks_by_source(source, table["score"].to_numpy()))
        table = table.append_column("known", pa.array(known.links.find(source, target) >= 0))
        if known.links.negatives is not None:
            table = table.append_column("known_negative", pa.array(known.links.negatives.find(source, target) >= 0))
        return (table.take(positions[block]) for block in slices(len(positions), BLOCK_ROWS))

    def table(
        self, source: Ints, target: Ints, ranks: Ints, scores: Floats, leaders: Leaders | None = None
    ) -> pa.Table:
        """`leaders` spares a search for the context, where the caller has made one."""
        figures = self._probabilities(source, target, finite(self.relation, scores), leaders)
        table = self._pair_table((source, target), ranks, scores, figures)
        if not self.columns.why:
            return table
        return table.append_column("why", pa.array(self.explainer.why(source, target), pa.string()))

    @cached_property
    def explainer(self) -> "Explainer":
        from dgl_hvgae.explanation.explainer import Explainer

        return Explainer(self.graph.model, self.data, self.graph.scorer, self.relation, self.columns.via)

    def _ranking(self, nodes: Ints) -> Ranking:
        exclude = take_rows(excluded_pairs(self.data, self.relation, self.reverse), nodes)
        return Ranking(self.graph.scorer, self.relation, nodes, exclude, self.reverse)

    def _pair_table(
        self, pairs: tuple[Ints, Ints], ranks: Ints, scores: Floats, figures: dict[str, Floats]
    ) -> pa.Table:
        return pair_table([self.data.nodes[end] for end in self.relation.ends()], pairs, ranks, scores, figures)

    def _ends(self, nodes: Ints, candidates: Ints) -> tuple[Ints, Ints]:
        return (candidates, nodes) if self.reverse else (nodes, candidates)

    def _can_hide(self, known: int | np.integer) -> bool:
        if known and not self.graph.model.reads_links:
            message = (
                f"A {self.graph.fitted.config.model} model keeps its links inside its vectors, so it cannot hide the "
                f"{known:,} known pairs among these. Their scores are no forecast."
            )
            warnings.warn(message, HvgaeWarning, stacklevel=3)
        return self.graph.model.reads_links

    def _with_known(self, table: pa.Table, nodes: Ints, lists: Lists, wanted: ListFilter | None) -> pa.Table:
        """`table`, which holds the `lists` of `nodes`, with the known links that beat its rows put in."""
        known, linked = KnownPairs(self.graph, self.relation), linked_pairs(self.data, self.relation, self.reverse)
        row, candidate = take_rows(linked, nodes).nonzero()
        is_listed = can_be_missing(self.relation, known.links, nodes[row], candidate)
        if wanted is not None:
            is_listed &= wanted.allows(nodes[row], candidate)
        row, candidate = row[is_listed], candidate[is_listed]
        folds = (
            known.folds(*self._ends(nodes[row], candidate)) if self._can_hide(len(row)) else np.full(len(row), UNKNOWN)
        )
        tables, rows, lowest = [table], [row[:0]], lists.scores.min(axis=1)
        for fold in np.unique(folds):
            hidden, at = known.hiding(fold, keep=True), np.flatnonzero(folds == fold)
            scores = hidden.scorer.candidate_scores(self.relation, nodes[row[at]], candidate[at], self.reverse)
            # Probabilities and reasons cost more than scores, so only the links that may enter a list get them.
            may_enter = finite(self.relation, scores) > lowest[row[at]]
            may_enter &= ranks_by_source(row[at], scores) <= lists.best.shape[1]
            if len(at := at[may_enter]):
                answers = Answers(hidden, self.relation, self.columns, self.reverse)
                tables.append(answers.table(*self._ends(nodes[row[at]], candidate[at]), at, scores[may_enter]))
                rows.append(row[at])
        joined, positions = pa.concat_tables(tables), np.full(lists.best.shape, -1)
        positions[lists.best >= 0] = np.arange(len(table))
        entrants = np.concatenate(rows), np.arange(len(table), len(joined)), joined["score"].to_numpy()[len(table) :]
        positions = merged_lists(positions, lists.scores, *entrants)[0]
        chosen, ranks = positions[positions >= 0], np.nonzero(positions >= 0)[1] + 1
        return with_ranks(joined.take(chosen), ranks).append_column("known", pa.array(chosen >= len(table)))

    def _scored(self, source: Ints, target: Ints) -> Iterator[pa.Table]:
        for block in slices(len(source), BLOCK_ROWS):
            scores = self.graph.scorer.pairs(self.relation, source[block], target[block])
            yield self.table(source[block], target[block], np.zeros(len(scores), np.int64), scores)

    def _probabilities(self, source: Ints, target: Ints, scores: Floats, leaders: Leaders | None) -> dict[str, Floats]:
        ends = (target, source) if self._from_target else (source, target)
        nodes, top_scores, back = leaders or self._leaders(ends[0])
        by_node = SourceContext.of(top_scores, *(column[nodes] for column in self._activity))
        by_pair = by_node.take(back)

        def probability(values: Floats, context: SourceContext) -> Floats:
            found = self.calibration.probability(self.relation, values, context, self.columns.missing_share)
            return found.astype(np.float32)

        columns = {"probability": probability(scores, by_pair)}
        if self.columns.intervals:
            if (deviation := self._deviation(*ends)) is not None:
                for name, bound in zip(("low", "high"), score_interval(scores, deviation), strict=True):
                    columns[f"probability_{name}"] = probability(bound, by_pair)
            columns["uncertainty"] = source_uncertainty(probability(top_scores, by_node))[back]
        return columns

    def _leaders(self, ends: Ints) -> Leaders:
        nodes, back = np.unique(ends, return_inverse=True)
        top_scores, is_found = _found_top_scores(self.graph, self.relation, self._from_target)
        if len(new := nodes[~is_found[nodes]]):
            exclude = take_rows(excluded_pairs(self.data, self.relation, self._from_target), new)
            top_scores[new] = self.graph.scorer.top_k(self.relation, new, CONTEXT_K, exclude, self._from_target)[1]
            is_found[new] = True  # last, as other threads read both
        return Leaders(nodes, top_scores[nodes], back)

    def _deviation(self, nodes: Ints, candidates: Ints) -> Floats | None:
        supervisor.get().begin()
        config = self.graph.fitted.config
        samples = self.graph.model.draws_beside(self.graph.scorer, self.data, POSTERIOR_SAMPLES, config.seed)
        deviation = score_deviation(samples, self.relation, nodes, candidates, self._from_target)
        if deviation is None:
            message = f"This {config.model} model has no posterior, so its probabilities have no interval."
            warnings.warn(message, HvgaeWarning, stacklevel=2)
        return deviation


@remembered
def _found_top_scores(graph: ScoredGraph, relation: Relation, reverse: bool) -> tuple[Floats, Mask]:
    """Room for each node's best scores, which are found once however often it is asked about, and who has them."""
    count = graph.data.shape(relation)[reverse]
    return np.empty((count, CONTEXT_K), np.float32), np.zeros(count, bool)


def pair_table(
    nodes_by_end: list[Nodes], pairs: tuple[Ints, Ints], ranks: Ints, scores: Floats, figures: dict[str, Floats]
) -> pa.Table:
    """The pairs under their ids, with their ranks, scores and other `figures`, and then any display names."""
    ends = list(zip(("source", "target"), nodes_by_end, map(pa.array, pairs), strict=True))
    ids = {end: _take(nodes.ids, rows) for end, nodes, rows in ends}
    names = {f"{end}_name": _take(nodes.names, rows) for end, nodes, rows in ends if nodes.names is not None}
    numbers = {name: pa.array(values) for name, values in {"rank": ranks, "score": scores, **figures}.items()}
    return pa.Table.from_arrays([*ids.values(), *numbers.values(), *names.values()], [*ids, *numbers, *names])


def _take(texts: pa.Array, rows: pa.Array) -> pa.Array:
    """`texts.take(rows)`, which for one list spends most of its time on choosing this function."""
    return pc.call_function("array_take", [texts, rows])


def with_ranks(table: pa.Table, ranks: Ints) -> pa.Table:
    return table.set_column(table.column_names.index("rank"), "rank", pa.array(ranks))


def asking_nodes(nodes: Ints | None, count: int) -> Ints:
    """Each of `nodes` once, in their order; or else all `count`."""
    if nodes is None:
        return np.arange(count)
    return nodes if len(nodes) == 1 else nodes[np.sort(np.unique(nodes, return_index=True)[1])]


def ranks_by_source(source: Ints, scores: Floats) -> Ints:
    """Each pair's place, from 1, among those of its source. `source` is ascending."""
    ranks = np.empty(len(source), np.int64)
    ranks[np.lexsort((-scores, source))] = np.arange(len(source)) - np.searchsorted(source, source)
    return ranks + 1
