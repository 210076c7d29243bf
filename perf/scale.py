"""The default model on large graphs, through the commands.

python -m perf.scale generated --nodes 2000000 --edges 20000000
python -m perf.scale decagon
"""

import json
import shlex
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from perf.answers import shell_ratio
from perf.everything.commands import run_python


class Job:
    def __init__(self, folder: str) -> None:
        self.folder, self.seconds, self.megabytes = Path(folder), 0.0, 0.0

    def run(self, line: str) -> str:
        """What the command printed."""
        with tempfile.TemporaryFile("w+") as output:
            cost = run_python(["-m", "hvgae_cli", *shlex.split(line)], self.folder, {}, output)
            self.seconds, self.megabytes = self.seconds + cost.seconds, max(self.megabytes, cost.megabytes)
            click.echo(f"{line.split()[0]:<11}{cost.seconds:7.0f} s {cost.megabytes:7.0f} MB")
            output.seek(0)
            return output.read()

    def __str__(self) -> str:
        return f"{'in all':<11}{self.seconds:7.0f} s {self.megabytes:7.0f} MB"


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--nodes", default=200_000)
@click.option("--edges", default=2_000_000)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the data and the run.")
def generated(nodes: int, edges: int, keep: Path | None) -> None:
    """Preprocess, train, evaluate beside the baselines, and predict for every source."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        job, table = Job(str(folder)), folder / "edges.parquet"
        run_python(["-m", "perf.generate", str(table), f"--nodes={nodes}", f"--edges={edges}"], Path.cwd(), {})
        job.run("preprocess edges.parquet -o dataset --target buys")
        job.run("train dataset -o run")
        evaluation = json.loads(job.run("eval run --json"))
        show_quality(evaluation)
        job.run("predict run --top-k 20 -o top.parquet")
        click.echo(f"{job}\nOne source takes {shell_ratio(folder / 'run'):.2f} times as long as importing DGL.")


def show_quality(evaluation: dict[str, Any]) -> None:
    cards: dict[str, Any] = {"hvgae": evaluation, **evaluation["baselines"]}
    click.echo(f"NDCG@20 on {evaluation['relations']['buys']['ranked_sources']} sources:")
    for name, card in cards.items():
        click.echo(f"{name:<11}{card['overall']['ndcg@20']:7.3f}")


@main.command()
def decagon() -> None:
    """Train, and give the median AUC on the side effects' test links."""
    import dgl_hvgae as hv
    from dgl_hvgae.evaluation.binary_metrics import binary_metrics

    with tempfile.TemporaryDirectory() as folder:
        Job(folder).run("train decagon -o run")
        model = hv.load_model(Path(folder) / "run")
    aucs = [figures["auc"] for figures in binary_metrics(model.data, model.fitted.held_out_scorer).values()]
    click.echo(f"Median AUC {np.median(aucs):.4f} over {len(aucs)} side effects; the lowest is {min(aucs):.4f}.")


if __name__ == "__main__":
    main()
