"""A trained model's answers on one graph, under the user's ids."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import Answers, Columns
from dgl_hvgae.api.embeddings import embedding_tables
from dgl_hvgae.api.filters import read_filter
from dgl_hvgae.api.frames import as_frame
from dgl_hvgae.api.ids import Ids, node_rows, pair_rows
from dgl_hvgae.api.known_pairs import UNKNOWN, KnownPairs
from dgl_hvgae.api.rebuilds import supervisor
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.api.visitors import VisitorAnswers, read_visitor
from dgl_hvgae.config import with_options
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.candidates import can_be_missing
from dgl_hvgae.graph.schema import Relation, RelationLike, relation_labels
from dgl_hvgae.graph.visitor import VISITOR, Visitor, with_visitor

if TYPE_CHECKING:
    import pandas as pd

    from dgl_hvgae.explanation.result import Explanation

DEFAULT_TOP_K = 10
DEFAULT_PATHS = 5
MOST_WARNINGS = 3
PLAIN = Columns()

Relations = str | Iterable[RelationLike]


class Predictor(ScoredGraph):
    """Every link of `data` is evidence, and no known link or known negative is ever suggested.

    Each method that returns a DataFrame has a twin that yields the same rows as Arrow tables, a block at a time.
    """

    @property
    def targets(self) -> tuple[Relation, ...]:
        """The relations that it can predict."""
        return self.fitted.data.targets

    def relation(self, wanted: RelationLike | None = None) -> Relation:
        """The relation that `wanted` names, if the model was trained for it. A model's only one needs no name."""
        targets = self.targets
        if wanted is None and len(targets) == 1:
            return targets[0]
        relation = None if wanted is None else self.data.relation(wanted)
        if relation is not None and relation in targets:
            return relation
        labels = relation_labels(self.data.links)
        choices = ", ".join(labels[target] for target in targets[:12]) + (", ..." if len(targets) > 12 else "")
        if relation is None:
            raise InputError(f"Name the relation to predict, one of: {choices}.")
        raise InputError(
            f"The model was not trained to predict '{labels[relation]}'. Choose from: {choices}; "
            f"or train again with --target '{labels[relation]}'."
        )

    def predict(self, relation: RelationLike | None = None, top_k: int | None = None, **options: Any) -> "pd.DataFrame":
        """The best `top_k` (10) suggestions for each source. `options` are those of `predict_blocks`."""
        return as_frame(self.predict_blocks(relation, top_k, **options))

    def predict_blocks(
        self,
        relation: RelationLike | None = None,
        top_k: int | None = None,
        *,
        sources: Ids | None = None,
        targets: Ids | None = None,
        reverse: bool = False,
        coverage: float | None = None,
        new_only: bool = False,
        among: Ids | PathLike[str] | None = None,
        exclude: Ids | PathLike[str] | None = None,
        include_known: bool = False,
        like: Ids | None = None,
        attributes: Mapping[str, Any] | None = None,
        **columns: Any,
    ) -> Iterator[pa.Table]:
        """`sources` picks who asks. With `reverse` the targets ask for sources, and `targets` picks among them.

        `coverage` takes the place of `top_k`: each source gets as many links as it takes to hold a missing one with
        that probability. `new_only` keeps repeats out of a forecast's lists, and other lists never have any. `columns`
        are the fields of `Columns`.

        Lists hold only the ids in `among`, and none of the ids or (source, target) pairs in `exclude`. A string is one
        id, and a `Path` names a table. `include_known` also lists known links, each scored as if it were hidden.

        `like` and `attributes` describe a source that is not in the graph, or with `reverse` a target: the ids that it
        is linked to, which are never suggested, and the values of its attributes by name.
        """
        found = self.relation(relation)
        if include_known and (new_only or like is not None or attributes is not None):
            raise InputError("include_known lists known links, which new_only and like leave out. Give one of them.")
        if coverage is not None and (among is not None or exclude is not None or include_known):
            raise InputError(
                "A coverage is promised for whole lists. With among, exclude or include_known, give top-k."
            )
        is_visitor = like is not None or attributes is not None
        if is_visitor and (sources is not None or targets is not None):
            raise InputError(
                "like and attributes describe a node that is not in the graph. Leave out sources and targets."
            )
        nodes, reverse = self._queries(found, sources, targets, reverse)
        if coverage is not None:
            if top_k is not None or reverse:
                raise InputError("A coverage sets the length of each source's list, so it takes no top-k or reverse.")
            top_k = self._set_size(found, coverage)
        if top_k is not None and top_k < 1:
            raise InputError(f"top_k must be 1 or more; got {top_k}.")
        wanted = read_filter(self.data, found, reverse, among, exclude)
        if is_visitor:
            answers, nodes = self._for_visitor(read_visitor(self.data, found, like, attributes, reverse), columns)
        else:
            answers = self._answers(found, columns, reverse, new_only)
        return answers.top_k(nodes, top_k or DEFAULT_TOP_K, wanted, include_known)

    def predict_pairs(self, relation: RelationLike | None, pairs: Any, **columns: Any) -> "pd.DataFrame":
        """A row for each pair, in order. `pairs` is a file or DataFrame with `source` and `target`, or id tuples.

        A known link is scored as if it were hidden, and the column `known` marks it.
        """
        return as_frame(self.predict_pairs_blocks(relation, pairs, **columns))

    def predict_pairs_blocks(self, relation: RelationLike | None, pairs: Any, **columns: Any) -> Iterator[pa.Table]:
        found = self.relation(relation)
        source, target = pair_rows(self.data, found, pairs)
        return self._answers(found, columns).pairs(source, target)

    def predict_relations(self, source: str | int, target: str | int, **options: Any) -> "pd.DataFrame":
        """How two nodes are related: a row for each relation and direction that fits them, the most probable first.

        A known link is scored as if it were hidden, and the column `known` marks it. `options` are those of
        `predict_relations_blocks`.
        """
        return as_frame(self.predict_relations_blocks(source, target, **options))

    def predict_relations_blocks(
        self,
        source: str | int,
        target: str | int,
        *,
        top_k: int | None = None,
        source_type: str | None = None,
        target_type: str | None = None,
        **columns: Any,
    ) -> Iterator[pa.Table]:
        """A type is needed only for an id that several types have. `columns` are the fields of `Columns`."""
        from dgl_hvgae.api.relations import fitting_triples, rank_triples

        if top_k is not None and top_k < 1:
            raise InputError(f"top_k must be 1 or more; got {top_k}.")
        triples = fitting_triples(self.data, self.targets, (source, target), (source_type, target_type))
        table, relations = rank_triples(self, triples, top_k, self._columns(columns))
        failures = [text for relation in relations for text in self.fitted.calibration.of(relation).failures]
        for failure in list(dict.fromkeys(failures))[:MOST_WARNINGS]:
            warnings.warn(failure, HvgaeWarning, stacklevel=3)
        return iter([table])

    def doubtful(self, relation: RelationLike | None = None, k: int = DEFAULT_TOP_K, **options: Any) -> "pd.DataFrame":
        """The `k` known links that the rest of the graph supports least. `options` are those of `doubtful_blocks`."""
        return as_frame(self.doubtful_blocks(relation, k, **options))

    def doubtful_blocks(
        self,
        relation: RelationLike | None = None,
        k: int = DEFAULT_TOP_K,
        *,
        sources: Ids | None = None,
        targets: Ids | None = None,
        **columns: Any,
    ) -> Iterator[pa.Table]:
        """`sources` or `targets` keeps to those nodes' links. `columns` are the fields of `Columns`."""
        from dgl_hvgae.api.doubtful import doubtful_links

        found = self.relation(relation)
        if k < 1:
            raise InputError(f"The number of doubtful links must be 1 or more; got {k}.")
        nodes, reverse = self._queries(found, sources, targets, False)
        links = self.data.links[found]
        *ends, positions = links.both_ways()
        asked = np.zeros(len(links), bool)
        asked[positions if nodes is None else positions[np.isin(ends[reverse], nodes)]] = True
        return iter([doubtful_links(self, found, k, asked, self._answers(found, columns).columns)])

    def explain(
        self,
        relation: RelationLike | None,
        source: str | int,
        target: str | int,
        paths: int = DEFAULT_PATHS,
        missing_share: float = Columns.missing_share,
        via: Relations | None = None,
    ) -> "Explanation":
        """The evidence for one pair, with up to `paths` paths. A known link is explained as if it were unknown.

        `via` names the only relations that the paths may follow.
        """
        found, pair = self._explained(relation, source, target, paths)
        known, columns = (
            KnownPairs(self, found),
            self._columns({"missing_share": missing_share, "via": via, "why": False}),
        )
        [fold] = known.folds(*pair)
        answers = Answers(known.hiding(fold, keep=True) if self.model.reads_links else self, found, columns)
        probability = answers.table(*pair, np.ones(1), answers.graph.scorer.pairs(found, *pair))["probability"][0]
        explanation = answers.explainer.explain(pair[0].item(), pair[1].item(), paths, probability.as_py())
        is_link = bool(known.links.find(*pair)[0] >= 0)
        failures = self.fitted.calibration.of(found).failures
        return replace(
            explanation, known=is_link, known_negative=bool(fold != UNKNOWN and not is_link), warnings=failures
        )

    def similar(self, ids: Ids, node_type: str | None = None, top_k: int = DEFAULT_TOP_K) -> "pd.DataFrame":
        """For each of `ids`, up to `top_k` nodes of its type that share most of its neighbours and attributes.

        `node_type` is needed only where several types have the ids.
        """
        return as_frame(self.similar_blocks(ids, node_type, top_k))

    def similar_blocks(self, ids: Ids, node_type: str | None = None, top_k: int = DEFAULT_TOP_K) -> Iterator[pa.Table]:
        from dgl_hvgae.api.similar import similar_tables

        return similar_tables(self.data, ids, node_type, top_k)

    def embed(self, node_type: str | None = None) -> "pd.DataFrame":
        """μ and σ of every node, or of one type's, by id."""
        return as_frame(self.embed_blocks(node_type))

    def embed_blocks(self, node_type: str | None = None) -> Iterator[pa.Table]:
        return embedding_tables(self.model, self.data, node_type)

    def sample(self, seed: int = 0) -> Any:
        """A `dgl.heterograph` whose target links are drawn from the model, about as many as there are now."""
        from dgl_hvgae.scoring.generation import draw_dataset

        fitted = self.fitted
        return draw_dataset(self.data, self.scorer, fitted.data.targets, fitted.calibration.preference, seed).graph

    def _for_visitor(self, visitor: Visitor, options: dict[str, Any]) -> tuple[Answers, Ints]:
        """The maker of a visitor's rows, and its row. A posterior is drawn for a whole graph, so intervals need one."""
        relation, columns = visitor.relation, self._columns(options)
        if not self.model.reads_links:
            raise InputError(
                f"A {self.fitted.config.model} model has a vector for each node of its training graph, and cannot make "
                "one from links or attributes. Train the default model to use like."
            )
        if not (visitor.reverse or columns.intervals) and (scorer := self.scorer.for_visitor(visitor)):
            return _checked(VisitorAnswers(self, scorer, visitor, columns)), np.array([VISITOR])
        supervisor.get().begin()
        data, rows = (
            with_visitor(self.data, visitor),
            {name: np.arange(len(each)) for name, each in self.data.nodes.items()},
        )
        node_type = relation.ends(visitor.reverse)[0]
        model = self.model.reindexed({**rows, node_type: np.append(rows[node_type], -1)})
        answers = Answers(ScoredGraph(model, data, self.fitted), relation, columns, visitor.reverse)
        return _checked(answers), np.array([len(rows[node_type])])

    def _explained(
        self, relation: RelationLike | None, source: str | int, target: str | int, paths: int
    ) -> tuple[Relation, tuple[Ints, Ints]]:
        """The relation and the rows of the pair that `explain` is asked about."""
        found = self.relation(relation)
        if paths < 1:
            raise InputError(f"paths must be 1 or more; got {paths}.")
        pair = node_rows(self.data, found.source_type, [source]), node_rows(self.data, found.target_type, [target])
        if not can_be_missing(found, self.data.links[found], *pair)[0]:
            raise InputError(f"A node is never suggested for itself; got {str(source)!r} at both ends.")
        return found, pair

    def _set_size(self, relation: Relation, coverage: float) -> int:
        return self.fitted.calibration.set_size(relation, coverage)

    def _columns(self, options: dict[str, Any]) -> Columns:
        """`via` may be one relation or several, and asks for reasons by itself."""
        if (via := options.get("via")) is not None:
            named = [via] if isinstance(via, str | Relation) else via
            if not isinstance(named, Iterable) or not (relations := frozenset(map(self.data.relation, named))):
                raise InputError(f"via must name one or more relations; got {via!r}.")
            options = {"why": True, **options, "via": relations}
        return with_options(PLAIN, options) if options else PLAIN

    def _answers(
        self, relation: Relation, options: dict[str, Any], reverse: bool = False, new_only: bool = False
    ) -> Answers:
        """The maker of an output's rows."""
        return _checked(Answers(self, relation, self._columns(options), reverse))

    def _queries(
        self, relation: Relation, sources: Ids | None, targets: Ids | None, reverse: bool
    ) -> tuple[Ints | None, bool]:
        reverse = reverse or targets is not None
        if reverse and sources is not None:
            raise InputError("Either sources ask for targets, or targets for sources. For both ends, give pairs.")
        ids = targets if reverse else sources
        return None if ids is None else node_rows(self.data, relation.ends(reverse)[0], ids), reverse


def _checked(answers: Answers) -> Answers:
    """`answers`, after a warning if their probabilities failed their check."""
    for failure in answers.calibration.of(answers.relation).failures:
        warnings.warn(failure, HvgaeWarning, stacklevel=5)
    return answers
