"""`boostcore evaluate`."""

from argparse import Namespace

from boostcore.checks.messages import counted
from boostcore.cli.measures import RANKING_METRICS, Predicted, measure
from boostcore.cli.model_inputs import ModelInputs, offset_column
from boostcore.cli.reports import print_metrics
from boostcore.data.files.csv_types import Wanted
from boostcore.data.files.reader import Files, Roles
from boostcore.losses.registry import recorded_loss
from boostcore.model.model import load


def run(arguments: Namespace) -> None:
    model = load(arguments.model)
    if recorded_loss(model.params).ranks and arguments.query is None:
        raise ValueError("A ranking model is measured within queries. Name their column with --query.")
    if arguments.target in model.feature_names:
        raise ValueError(f"{arguments.target!r} is one of the model's features, so it cannot be the target.")
    roles = Roles(arguments.target, arguments.weight, offset_column(model, arguments.offset), arguments.query)
    files = Files(arguments.data, [*model.feature_names, *roles.names])
    wanted = roles.wanted(Wanted.NUMBERS if model.classes is None else Wanted.TEXT)
    inputs = ModelInputs(model, files, roles.offset, wanted)

    def predicted(table: object) -> Predicted:
        _, target, weights, _, queries = roles.split(table)
        return inputs.predict(table, "response"), target, weights, queries

    asked = [] if roles.query_id is None else RANKING_METRICS
    n_rows, metrics = measure(model, (predicted(batch.values) for batch in inputs.batches), asked)
    print_metrics(f"Metrics on {counted(n_rows, 'row')}", metrics)
