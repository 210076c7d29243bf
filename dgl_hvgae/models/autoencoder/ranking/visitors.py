"""The embedding of a source that is not in the graph. The few messages that it sends to others are left out."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.autoencoder.fold_in import new_source_output
from dgl_hvgae.models.autoencoder.ranking.encoder import SkipEncoder
from dgl_hvgae.models.autoencoder.ranking.graph import Degrees
from dgl_hvgae.models.autoencoder.ranking.network import RankingNetwork
from dgl_hvgae.nn.features import as_features
from dgl_hvgae.nn.hgcn import HGCNConv, NodeTensors
from dgl_hvgae.nn.message_index import edge_weights


class VisitorEncoder:
    """For a network of graph convolutions. Each layer's inputs are worked out for the first visitor, and kept."""

    def __init__(self, network: RankingNetwork, data: Dataset, trained_rows: Mapping[str, Ints] | None) -> None:
        assert isinstance(network.encoder, SkipEncoder)
        self.network, self.encoder, self.data, self.trained_rows = network, network.encoder, data, trained_rows

    @torch.no_grad()
    def encode(self, visitor: Visitor) -> tuple[Floats, Degrees]:
        """Its μ (1, D) and its numbers of links."""
        network, relation, liked = self.network, visitor.relation, visitor.liked
        source_type, target_type = relation.ends()
        inputs, outputs = network.inputs, [torch.zeros(1, network.width)]
        if source_type in inputs.described:
            scaled = inputs.scales[inputs.described.index(source_type)].scaled(visitor.features, 1.0)
            outputs[0] = inputs.project(source_type, as_features(scaled), 0.0)
        layer_inputs, counts = self._graph
        degrees, rows = counts[target_type].total[liked], torch.from_numpy(liked.astype(np.int64))
        for layer, feat in zip(self.encoder.layers, layer_inputs, strict=True):
            assert isinstance(layer, HGCNConv)
            sent = feat[target_type][rows]
            outputs.append(new_source_output(layer, network.reader.schema, relation, outputs[-1], sent, degrees))
        encoded = torch.stack([skip * values for skip, values in zip(self.encoder.skips, outputs, strict=True)]).sum(0)
        count, as_answer = (
            np.full(1, len(liked), np.float32),
            np.zeros((2 * len(network.reader.targets), 1), np.float32),
        )
        as_answer[network.reader.role(relation, True)] = count
        return network.posterior(source_type, encoded, count).mean.numpy(), Degrees(
            sp.csr_matrix(as_answer), count, count
        )

    @cached_property
    def _graph(self) -> tuple[list[NodeTensors], dict[str, Degrees]]:
        network = self.network
        graph, ids, degrees = network.read(self.data, self.trained_rows)
        feats = [network.inputs(ids, network.inputs.attributes(self.data))]
        for layer in list(self.encoder.layers)[:-1]:
            feats.append(layer(graph, feats[-1], edge_weight=edge_weights(graph)))
        return feats, degrees
