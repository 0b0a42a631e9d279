"""`boostcore inspect`."""

from argparse import Namespace

from boostcore.cli.reports import describe_type, gain_shares, print_table
from boostcore.model.model import load, parts_of


def run(arguments: Namespace) -> None:
    model = load(arguments.model)
    task = "ranking" if model.params.get("loss") == "lambdarank" else "regression"
    facts = {"task": task if model.classes is None else "classification", "rounds": str(model.n_rounds)}
    if model.classes is not None:
        facts["classes"] = ", ".join(map(str, model.classes))
    if offset := parts_of(model).schema.offset:
        facts["offset"] = offset if isinstance(offset, str) else "needed, from no column in particular"
    print_table("Model", facts.items())
    print_table("Parameters", ((name, str(value)) for name, value in sorted(model.params.items())))
    features, shares = {feature.name: feature for feature in parts_of(model).schema.features}, gain_shares(model)
    title = "Features, by share of the gain" if any(shares.values()) else "Features"
    print_table(title, ((name, describe_type(features[name]), share) for name, share in shares.items()))
