import numpy as np
import pytest
import torch

import dgl_hvgae as hv
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.inputs import node_inputs
from dgl_hvgae.models.autoencoder.mini_batch import MiniBatchTrainer
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.nn import MessageSchema, record_degrees
from dgl_hvgae.nn.blocks import ALL_NEIGHBOURS, sample_block
from dgl_hvgae.nn.message_index import MEMBER
from dgl_hvgae.training.batches import LinkSampler, load_batches
from dgl_hvgae.training.process_group import ProcessGroup
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs


def edges_of(graph, rows=None):
    """Each edge as its two (type, row) ends. `rows` are a block's sources, which begin with its destinations."""
    rows = rows or {name: np.arange(graph.num_nodes(name)) for name in graph.ntypes}
    return {
        ((kind[0], rows[kind[0]][source]), (kind[2], rows[kind[2]][target]))
        for kind in graph.canonical_etypes
        for source, target in zip(*(end.tolist() for end in graph.edges(etype=kind)), strict=True)
    }


@pytest.mark.parametrize("target", [LIKES, FOLLOWS])
def test_the_blocks_lack_exactly_the_batchs_links_their_reverses_and_their_copies(target):
    likes = random_pairs(30, 25, 200)
    edges = {LIKES: likes, ("item", "liked by", "user"): likes[::-1], FOLLOWS: random_pairs(30, 30, 150, 1)}
    task = Task.of(hv.split_dataset(dataset({"user": 30, "item": 25}, edges), targets=[target]))
    schema = MessageSchema.of(task.data)
    encoder, graph = Encoder(node_inputs(task.data, True), schema, PRESETS["h-gvae"]), schema.graph(task.data)
    trainer = MiniBatchTrainer(encoder, graph, {}, task, TrainConfig(), ProcessGroup(torch.device("cpu")))
    pairs, chosen = trainer.objective.pairs, np.arange(0, 100, 5)
    sampler = LinkSampler(pairs, trainer.revealing, [ALL_NEIGHBOURS] * 2, 1, np.random.default_rng(0))
    (batch,) = load_batches(graph, chosen, sampler, len(chosen))

    nodes = [(name, row) for name, rows in task.data.nodes.items() for row in range(len(rows))]
    links = [(nodes[pairs.source[link]], nodes[pairs.target[link]]) for link in chosen]
    hidden = {*links, *(link[::-1] for link in links)}
    assert hidden <= edges_of(graph)
    assert edges_of(batch.blocks[0], batch.inputs) == edges_of(graph) - hidden
    last = batch.blocks[-1]
    encoded = [(name, row) for name in task.data.nodes for row in batch.inputs[name][: last.num_dst_nodes(name)]]
    assert edges_of(last, batch.inputs) == {edge for edge in edges_of(graph) - hidden if edge[1] in encoded}
    assert [(encoded[source], encoded[target]) for source, target in zip(*batch.links, strict=True)] == links


def test_a_sampled_edge_of_a_bundle_keeps_its_relation():
    data = dataset({"a": 9, "b": 70}, {("a", str(number), "b"): (range(9), [number] * 9) for number in range(70)})
    graph, kind = MessageSchema.of(data).graph(data), ("b", "bundle", "a")
    record_degrees(graph)
    block, rows = sample_block(graph, {"a": np.array([4, 1])}, 20, lambda _, source, __: source % 3 > 0)
    senders = rows["b"][block.edges(etype=kind)[0]]
    assert len(senders) > 10 and block.edges[kind].data[MEMBER].tolist() == senders.tolist()


def test_a_block_has_at_most_the_fanout_of_each_edge_type():
    data = planted()
    graph, items = MessageSchema.of(data).graph(data), np.array([40, 3, 17])
    record_degrees(graph)
    block, rows = sample_block(graph, {"item": items}, 4)
    assert rows["item"].tolist() == items.tolist() and edges_of(block, rows) < edges_of(graph)
    for kind in graph.canonical_etypes:
        if kind[2] == "item":
            assert torch.equal(block.in_degrees(etype=kind), graph.in_degrees(etype=kind)[items].clamp(max=4))


@pytest.mark.parametrize("model", ["gvae", "hetsann"])
def test_quality_is_within_two_percent_of_the_whole_graphs(model):
    whole, batched = (
        hv.fit(planted(300, 240), model, targets="likes", preset="paper", options={"batching": batching})
        for batching in ("whole-graph", "mini-batch")
    )
    assert (whole.facts["batching"], batched.facts["batching"]) == ("whole-graph", "mini-batch")
    whole_auc, batched_auc = (run.evaluate(baselines=False, audit=False).overall["auc"] for run in (whole, batched))
    assert batched_auc > 0.98 * whole_auc > 0.8
