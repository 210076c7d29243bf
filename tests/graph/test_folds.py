"""No link that is to be found may be visible, in any direction or copy."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.graph.folds import masked_folds
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.evidence.encoder_steps import BlockSteps
from dgl_hvgae.nn import MessageSchema
from dgl_hvgae.training.process_group import ProcessGroup
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs

LIKED_BY = Relation("item", "liked_by", "user")


def pairs(links):
    return set(zip(links.source.tolist(), links.target.tolist(), strict=True))


def task_of(data, kind=None):
    return Task.of(split_dataset(data, SplitConfig(kind), [LIKES]))


def mirrored():
    source, target = random_pairs(40, 30, 400)
    return dataset({"user": 40, "item": 30}, {LIKES: (source, target), LIKED_BY: (target, source)})


def test_folds_hide_each_link_once_with_its_copy():
    task, found = task_of(mirrored()), []
    for data, hidden in masked_folds(task, 0.2, 0, "test"):
        own = pairs(hidden[LIKES])
        assert not own & pairs(data.links[LIKES])
        assert not {(item, user) for user, item in own} & pairs(data.links[LIKED_BY])
        found += own
    assert sorted(found) == sorted(pairs(task.data.links[LIKES]))


def test_a_node_known_only_through_a_hidden_link_is_no_answer():
    task = task_of(dataset({"user": 40, "item": 300}, {LIKES: random_pairs(40, 300, 500)}))
    for data, hidden in masked_folds(task, 0.2, 0, "test"):
        assert 0 < len(hidden[LIKES]) < len(task.data.links[LIKES]) - len(data.links[LIKES])
        assert data.degree("item")[hidden[LIKES].target].all()


def test_under_a_split_by_time_a_fold_sees_only_the_past():
    data = planted()
    timed = replace(data.links[LIKES], time=np.random.default_rng(0).random(len(data.links[LIKES])))
    folds = list(masked_folds(task_of(replace(data, links={LIKES: timed}), "time"), 0.1, 0, "test"))
    assert len(folds) > 1
    assert all(data.links[LIKES].time.max() < hidden[LIKES].time.min() for data, hidden in folds)


def test_under_a_cold_start_split_a_fold_hides_whole_nodes():
    task = task_of(planted(attributes=False), "cold-source")
    for data, hidden in masked_folds(task, 0.2, 0, "test"):
        assert not np.isin(hidden[LIKES].source, data.links[LIKES].source).any()


@pytest.mark.parametrize("epoch", [1, 2])
def test_a_block_holds_none_of_its_links(epoch):
    task = task_of(mirrored())
    rows = {name: torch.arange(len(nodes))[:, None] for name, nodes in task.data.nodes.items()}
    steps = BlockSteps(task, MessageSchema.of(task.data), rows, 0, ProcessGroup(torch.device("cpu")))
    for block, inputs, links in steps.epoch(epoch):
        user, item = links["user", "item"]
        asked = set(zip(inputs["user"][user, 0].tolist(), inputs["item"][item, 0].tolist(), strict=True))
        assert asked and asked <= pairs(task.data.links[LIKES])
        for kind in block.canonical_etypes:
            ends = {
                name: inputs[name][own, 0].tolist()
                for name, own in zip(kind[::2], block.edges(etype=kind), strict=True)
            }
            assert not asked & set(zip(ends["user"], ends["item"], strict=True))


@pytest.mark.parametrize("kind", ["cold-source", "cold-target"])
def test_under_a_cold_start_within_one_type_a_fold_hides_whole_nodes(kind):
    data = dataset({"user": 200}, {FOLLOWS: random_pairs(200, 200, 2000)}, {"user": np.ones((200, 1), np.float32)})
    task = Task.of(split_dataset(data, SplitConfig(kind)))
    for masked, hidden in masked_folds(task, 0.2, 0, "test"):
        links = masked.links[FOLLOWS]
        degree = masked.keeping({FOLLOWS: links.source != links.target}).degree("user")
        assert len(hidden[FOLLOWS]) and not np.minimum(*(degree[end] for end in hidden[FOLLOWS].ends())).any()


@pytest.mark.parametrize("has_attributes", [False, True])
def test_a_knowledge_graphs_folds_strip_a_node_of_all_relations_or_of_none(has_attributes):
    drawn = [np.array(random_pairs(300, 300, 9000, at)) for at in range(5)]
    edges = {("n", f"r{at}", "n"): pairs[:, pairs[0] != pairs[1]] for at, pairs in enumerate(drawn)}
    data = dataset({"n": 300}, edges, {"n": np.ones((300, 2), np.float32)} if has_attributes else None)
    bare = np.hstack(
        [
            [degrees == 0 for links in fold.data.links.values() for degrees in links.degrees((300, 300))]
            for fold in masked_folds(Task.of(split_dataset(data, SplitConfig())), 0.1, 0, "decoder")
        ]
    )
    assert (bare.any(axis=0) == bare.all(axis=0)).all() and bare.any() == has_attributes
