"""Fitting the default model."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import torch

from dgl_hvgae.config import COLD_STARTS, TrainConfig, check_choice, with_options
from dgl_hvgae.errors import HvgaeWarning
from dgl_hvgae.graph.copies import copied_values
from dgl_hvgae.graph.dataset import Copy, Dataset
from dgl_hvgae.graph.paths import bundles, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.evidence.attributes import AttributeCoder, fit_coders
from dgl_hvgae.models.evidence.blocks import BLOCKS, Block
from dgl_hvgae.models.evidence.blocks.base import FitInputs
from dgl_hvgae.models.evidence.graph import Attributes, EvidenceGraph
from dgl_hvgae.models.evidence.model import EvidenceModel
from dgl_hvgae.models.evidence.reranker_fit import fit_rerankers
from dgl_hvgae.models.evidence.selection import describe_left_out
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.training.memory import Memory
from dgl_hvgae.training.session import Session

BYTES_PER_LINK, BYTES_PER_NODE = 150, 500
MOST_GAPS = 0.03


def fit(task: Task, config: TrainConfig, session: Session) -> EvidenceModel:
    settings, data = with_options(EvidenceSettings(), config.options), task.data
    for name in settings.without:
        check_choice("block of evidence", name, list(BLOCKS))
    if config.loss != "auto":
        warnings.warn(
            "The default model has a listwise loss, so the choice of loss is ignored.", HvgaeWarning, stacklevel=2
        )
        config = replace(config, loss="auto")
    kinds = {name: kind for name, kind in BLOCKS.items() if settings.uses(name)}
    coders = fit_coders(data) if settings.attributes else {}
    from_query = _from_query(task)
    gapped = [
        {copy.target, copy.other} for copy in task.copies if copy.target in from_query and not _is_whole(data, copy)
    ]
    task = replace(task, copies=tuple(copy for copy in task.copies if {copy.target, copy.other} not in gapped))
    inputs = FitInputs(task, EvidenceGraph(data, Attributes(data, coders)), settings, config, session, from_query)
    _check_memory(data, {name: kind for name, kind in kinds.items() if kind.may_apply(inputs)}, coders, settings)
    blocks = {name: kind.fit(inputs) for name, kind in kinds.items()}
    rerankers = fit_rerankers(inputs, blocks, _families(task, from_query))
    read = [name for name in blocks if any(name in each.spec.specs for each in rerankers)]
    session.facts.update(loss="listwise", evidence=", ".join(read))
    if left_out := describe_left_out(rerankers):
        session.facts["evidence_left_out"] = left_out
    used = {name: block for name, block in blocks.items() if name in read or block.has_embeddings}
    return EvidenceModel(settings, coders, used, tuple(rerankers))


def _check_memory(
    data: Dataset, kinds: Mapping[str, type[Block]], coders: Mapping[str, AttributeCoder], settings: EvidenceSettings
) -> None:
    """Refuse a graph whose evidence cannot fit. The encoder plans its training by itself."""
    nodes, links = (sum(map(len, part.values())) for part in (data.nodes, data.links))
    code_width = sum(coder.basis.shape[1] for coder in coders.values())
    per_node = {name: kind.bytes_per_node(code_width) for name, kind in kinds.items()}
    needed = BYTES_PER_LINK * links + (BYTES_PER_NODE + sum(per_node.values())) * nodes
    dearest = max(per_node, key=per_node.__getitem__, default="")
    option = f"{dearest}=false" if hasattr(settings, dearest) else f"without=[{dearest}]"
    remedy = f"Try --option {option}." if per_node.get(dearest) else "Try a machine with more."
    Memory.of(torch.device("cpu"), settings.memory_gb).require(needed, "Measuring the evidence", remedy)


def _from_query(task: Task) -> frozenset[Relation]:
    """The targets that belong to a knowledge graph: a bundle within one type, most of whose links are directed.

    Under a cold start the asking node has no links, so rules and propagation would have nothing to start from.
    """
    links, chosen = task.data.links, set[Relation]()
    for ends, members in bundles(links).items():
        if ends.within_type and sum(len(links[each]) * (1 if links[each].directed else -1) for each in members) > 0:
            chosen.update(members)
    return frozenset(() if task.split.kind in COLD_STARTS else chosen.intersection(task.targets))


def _is_whole(data: Dataset, copy: Copy) -> bool:
    """Whether a relation repeats a target with hardly a gap, so that the two are masked together.

    In a knowledge graph, one that has gaps implies the target, and its gaps are the surest missing links.
    """
    links = data.links[copy.target]
    is_gap = copied_values(copy, links, np.zeros(len(links), int), data.links[copy.other]) < 0
    return bool(is_gap.sum() <= MOST_GAPS * len(is_gap))


def _families(task: Task, from_query: Collection[Relation]) -> list[list[Relation]]:
    """The targets that share a reranker: those of one bundle that are split alike and scored alike."""
    bundled = bundles(task.data.links)
    families: dict[tuple[Relation, bool, bool], list[Relation]] = {}
    for relation in task.targets:
        key = unnamed(relation) if unnamed(relation) in bundled else relation
        is_one_way = task.data.links[relation].directed or relation in from_query
        families.setdefault((key, is_one_way, relation in task.by_time), []).append(relation)
    return list(families.values())
