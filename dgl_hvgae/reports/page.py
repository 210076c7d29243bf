"""Gathers a run's findings and fills the template."""

from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from dgl_hvgae import __version__
from dgl_hvgae.api.summary import summarise
from dgl_hvgae.api.trained import TrainedForecast, TrainedModel
from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.models.autoencoder.ranking.model import RankingModel
from dgl_hvgae.reports import figures, latent, verdicts
from dgl_hvgae.reports.forecast import forecast_findings
from dgl_hvgae.reports.schema import schema_diagram
from dgl_hvgae.reports.scripts import import_map
from dgl_hvgae.reports.suggestions import suggest
from dgl_hvgae.scoring.metrics import MAIN_METRIC, RANKING_METRICS
from dgl_hvgae.storage.atomic import PathLike, replacing
from dgl_hvgae.text import printable
from dgl_hvgae.web import asset

MOST_CHARTED_RELATIONS = 6


def write_report(trained: TrainedModel, path: PathLike) -> None:
    """Evaluate a run and write the page, which appears whole or not at all."""
    with replacing(path) as temporary:
        temporary.touch()  # a place that cannot be written fails before the work, not after it
        if isinstance(trained, TrainedForecast):
            template, findings = "forecast.html.jinja", forecast_findings(trained)
        else:
            template, findings = "page.html.jinja", _findings(trained)
        temporary.write_text(_template(template).render(_about(trained) | findings), encoding="utf-8")


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dgl_hvgae.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["whole"] = "{:,.0f}".format
    environment.filters["figure"] = lambda value: "none" if value is None else f"{value:.3f}"
    environment.filters["percent"] = lambda value: "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"
    return environment.get_template(name)


def _about(trained: TrainedModel) -> dict[str, Any]:
    """What every page shows."""
    return {
        "title": trained.data.name or "Run",
        "version": __version__,
        "plotly": get_plotlyjs(),
        "styles": asset("shared.css") + asset("report.css"),
        "import_map": import_map("report.js"),
        "config": trained.config,
        "facts": trained.facts,
        "notes": trained.data.notes,
        "schema": schema_diagram(trained.data),
    }


def _validation_metric(trained: TrainedModel) -> str:
    """What picks the best epoch of a model that trains in one stage."""
    if isinstance(trained.model, RankingModel):
        return MAIN_METRIC.upper()
    return "AUC" if type(trained.model).__module__.startswith("dgl_hvgae.") else "score"


def _findings(trained: TrainedModel) -> dict[str, Any]:
    data, evaluation = trained.data, trained.evaluate()
    labels = relation_labels(data.links)
    tested = (relation for relation in data.targets if labels[relation] in evaluation.relations)
    targets = sorted(tested, key=lambda relation: -evaluation.relations[labels[relation]]["test_links"])
    charted = targets[:MOST_CHARTED_RELATIONS]
    flows = latent.attention_flows(trained)
    said = {*evaluation.verdict, *(leak["message"] for leak in evaluation.audit or ())}
    for found in evaluation.relations.values():  # the cards say these in plainer words
        said |= {found["verdict"]["message"], *found["calibration"]["failures"]}
    return {
        "summary": summarise(data),
        "evaluation": evaluation,
        "warnings": [warning for warning in evaluation.warnings if warning not in said],
        "overall": verdicts.of_relations(list(evaluation.relations.values())) if len(targets) > 1 else None,
        "metrics": list(RANKING_METRICS),
        "targets": [labels[relation] for relation in targets],
        "charted": {
            label: {
                "verdict": verdicts.of_relation(label, data.relation(label).source_type, evaluation.relations[label]),
                "baselines": figures.against_baselines(evaluation, label),
                "degree": figures.by_degree(evaluation.relations[label]),
                "calibration": figures.calibration(evaluation.relations[label]["calibration"]["bins"]),
            }
            for label in map(labels.__getitem__, charted)
        },
        "curves": figures.learning_curves(trained.history, _validation_metric(trained)),
        "map": latent.embedding_map(trained) if trained.model.has_embeddings else None,
        "attention": latent.attention_chart(flows) if flows else None,
        "suggestions": suggest(trained, charted),
        "missing_share": DEFAULT_MISSING_SHARE,
    }
