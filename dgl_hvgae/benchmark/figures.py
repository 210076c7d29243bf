"""Latent spaces as t-SNE maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.api.projection import t_sne
from dgl_hvgae.benchmark.contenders import fit_model
from dgl_hvgae.benchmark.protocols import Protocol, protocol_named
from dgl_hvgae.benchmark.published import model_config
from dgl_hvgae.config import check_choice
from dgl_hvgae.datasets import planetoid
from dgl_hvgae.errors import InstallError
from dgl_hvgae.graph.arrays import Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.storage.atomic import PathLike, replacing

DEFAULT_MODELS = ("gvae", "hetsann-bam")
FORMATS = (".png", ".svg", ".pdf")
MOST_POINTS = 3000
WITH_SUBJECTS = ("cora", "citeseer", "pubmed")


class Groups(NamedTuple):
    names: list[str]
    of_node: Ints  # all types, one after another


def draw_latent_spaces(source: str, models: Sequence[str], path: PathLike, protocol: str = "strict") -> None:
    """Train each model as `benchmark` does, and draw one sample of the nodes in a panel for each."""
    rules, suffix = protocol_named(protocol), Path(path).suffix.lower()
    check_choice("image format", suffix, FORMATS)
    configs = {model: model_config(model, source, rules) for model in models or DEFAULT_MODELS}
    figure, data = _figure(len(configs)), rules.split(rules.load(source), 0)
    task, groups = Task.of(data), _groups(source, data)
    shown = seeded(0, "figure").permutation(len(groups.of_node))[:MOST_POINTS]
    for axes, (model, config) in zip(figure.axes, configs.items(), strict=True):
        embeddings = fit_model(task, config).embed(task.data)
        points = t_sne(np.concatenate([embeddings[name].mean for name in data.nodes])[shown])
        # One call, in shuffled order, so that no group is painted over the others.
        axes.scatter(*points.T, s=6, c=[f"C{group}" for group in groups.of_node[shown]], linewidths=0)
        axes.set(title=model, xticks=[], yticks=[])
    _annotate(figure, groups, f"{Path(source).name}: t-SNE of {len(shown):,} of {len(groups.of_node):,} nodes", rules)
    with replacing(path) as temporary:
        figure.savefig(temporary, format=suffix[1:], dpi=100)


def _figure(panels: int) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise InstallError("Figures need Matplotlib. Install it with: pip install matplotlib") from error
    figure = Figure((1.5 + 4.5 * panels, 5), layout="constrained")
    figure.subplots(1, panels)
    return figure


def _groups(source: str, data: Dataset) -> Groups:
    if source in WITH_SUBJECTS:
        subjects = planetoid.subjects(source)
        return Groups([f"subject {number}" for number in range(subjects.max() + 1)], subjects)
    return Groups(
        list(data.nodes), np.repeat(np.arange(len(data.nodes)), [len(nodes) for nodes in data.nodes.values()])
    )


def _annotate(figure: Any, groups: Groups, title: str, rules: Protocol) -> None:
    from matplotlib.lines import Line2D

    dots = [Line2D([], [], color=f"C{group}", marker="o", linestyle="") for group in range(len(groups.names))]
    legend = figure.legend(dots, groups.names, loc="outside right center", frameon=False)
    heading = figure.suptitle(f"{title}\nprotocol {rules.name}{', which leaks' if rules.leaks else ''}")
    for text in (heading, *legend.get_texts()):
        text.set_parse_math(False)  # a dollar sign in a name is text
