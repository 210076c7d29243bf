"""The figure that training stops on."""

from copy import deepcopy

import numpy as np

from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.ranking.network import RankingNetwork
from dgl_hvgae.models.autoencoder.ranking.scorer import RankingScorer
from dgl_hvgae.scoring.metrics import MAIN_METRIC, ranking_figures, ranking_totals
from dgl_hvgae.scoring.queries import largest_targets, validation_queries
from dgl_hvgae.scoring.ranks import rank_answers

MOST_SCORES = 1 << 25
SOURCES = 200, 2000  # the fewest and the most, over all targets


class Validation:
    """NDCG@20 of the largest targets' validation links among all candidates, for a fixed sample of their sources.

    It runs on the CPU, where a pass over the whole graph stores nothing for an edge.
    """

    def __init__(self, network: RankingNetwork, task: Task) -> None:
        self.network, self.given, self.attributes = (
            network,
            network.read(task.data),
            network.inputs.attributes(task.data),
        )
        targets = largest_targets(task.data, [target for target in task.targets if len(task.validation[target])])
        links = sum(len(task.validation[target]) for target in targets)
        sources = np.clip(MOST_SCORES // max(task.data.shape(target)[1] for target in targets), *SOURCES)
        self.queries = [
            validation_queries(task, target, 1 + sources * len(task.validation[target]) // links) for target in targets
        ]

    def figure(self) -> float:
        network = self.network if self.network.device.type == "cpu" else deepcopy(self.network).cpu()
        means = {name: latent.mean.numpy() for name, latent in network.infer(self.given, self.attributes).items()}
        if not all(np.isfinite(values.sum()) for values in means.values()):
            return np.nan
        scorer = RankingScorer(network, means, self.given.degrees)
        totals = [ranking_totals(asked, rank_answers(scorer, asked), asked.in_headline) for asked in self.queries]
        return ranking_figures(np.concatenate(totals, axis=2))[MAIN_METRIC]
