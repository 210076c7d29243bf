"""Plain DGL modules: `forward(graph, feat)`, with dicts by node type, on whole graphs and sampled blocks alike."""

from dgl_hvgae.kernels.tensors import dgl_operators
from dgl_hvgae.nn.decoder import InnerProductDecoder
from dgl_hvgae.nn.evidence import EvidenceDecoder, listwise_loss
from dgl_hvgae.nn.features import SparseFeatures, as_features
from dgl_hvgae.nn.hetsann import BayesianHetSANNConv, HetSANNConv, weibull_gamma_kl
from dgl_hvgae.nn.hgcn import GCNConv, HGCNConv
from dgl_hvgae.nn.interactions import ComplExInteraction, DistMultInteraction, InnerProductInteraction
from dgl_hvgae.nn.latent import GaussianHead, Latent, PointHead
from dgl_hvgae.nn.losses import all_pairs_loss, sampled_loss, softmax_loss
from dgl_hvgae.nn.message_index import record_degrees
from dgl_hvgae.nn.messages import MessageSchema
from dgl_hvgae.nn.priors import GaussianPrior, MixturePrior
from dgl_hvgae.nn.relation import PartialSoftmax, RelationAttention, RelationConv, merge_softmax
from dgl_hvgae.source_propagation import SourcePropagation

__all__ = [
    "BayesianHetSANNConv",
    "ComplExInteraction",
    "DistMultInteraction",
    "EvidenceDecoder",
    "GCNConv",
    "GaussianHead",
    "GaussianPrior",
    "HGCNConv",
    "HetSANNConv",
    "InnerProductDecoder",
    "InnerProductInteraction",
    "Latent",
    "MessageSchema",
    "MixturePrior",
    "PartialSoftmax",
    "PointHead",
    "RelationAttention",
    "RelationConv",
    "SourcePropagation",
    "SparseFeatures",
    "all_pairs_loss",
    "as_features",
    "dgl_operators",
    "listwise_loss",
    "merge_softmax",
    "record_degrees",
    "sampled_loss",
    "softmax_loss",
    "weibull_gamma_kl",
]
