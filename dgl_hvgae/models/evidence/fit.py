"""Fitting the default model."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import torch

from dgl_hvgae.config import TrainConfig, check_choice, with_options
from dgl_hvgae.errors import HvgaeWarning
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import bundles, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.evidence.attributes import AttributeCoder, fit_coders
from dgl_hvgae.models.evidence.blocks import BLOCKS, Block
from dgl_hvgae.models.evidence.blocks.base import FitInputs
from dgl_hvgae.models.evidence.graph import Attributes
from dgl_hvgae.models.evidence.model import EvidenceModel
from dgl_hvgae.models.evidence.reranker_fit import fit_rerankers
from dgl_hvgae.models.evidence.selection import describe_left_out
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.training.memory import Memory
from dgl_hvgae.training.session import Session

BYTES_PER_LINK, BYTES_PER_NODE = 150, 500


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
    _check_memory(data, kinds, coders, settings)
    inputs = FitInputs(task, Attributes(data, coders), settings, config, session)
    blocks = {name: kind.fit(inputs) for name, kind in kinds.items()}
    rerankers = fit_rerankers(inputs, blocks, _families(task))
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


def _families(task: Task) -> list[list[Relation]]:
    """The targets that share a reranker: those of one bundle that are directed and split alike."""
    bundled = bundles(task.data.links)
    families: dict[tuple[Relation, bool, bool], list[Relation]] = {}
    for relation in task.targets:
        key = unnamed(relation) if unnamed(relation) in bundled else relation
        families.setdefault((key, task.data.links[relation].directed, relation in task.by_time), []).append(relation)
    return list(families.values())
