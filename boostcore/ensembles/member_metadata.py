"""Which of a blend's weights, groups and other metadata go to each member, and under which keywords."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from boostcore.data.tables.targets import relative_weights

# For each keyword of a member's `fit`, the name of the blend's own argument.
Keywords = dict[str, str]


def metadata_router(blend: Any, members: Mapping[str, Any]) -> MetadataRouter:
    router = MetadataRouter(owner=type(blend).__name__).add_self_request(blend)
    for name, member in members.items():
        request = get_routing_for_object(member)
        # A member that has not said whether it wants weights gets them, as it does without routing.
        if isinstance(request, MetadataRequest) and request.fit.requests.get("sample_weight", False) is None:
            request.fit.add_request(param="sample_weight", alias=True)
        router.add(**{name: request}, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
    return router


def route_to_members(
    blend: Any, members: Mapping[str, Any], weights: np.ndarray | None, metadata: Mapping[str, Any]
) -> list[Keywords]:
    """`metadata` has `groups`, and whatever else the blend's `fit` was given by keyword."""
    names = [name for name, value in metadata.items() if value is not None]
    # Also under routing, which would pass over a member that cannot take weights.
    weighted = [weight_keywords(member, weights) for member in members.values()]
    if get_config()["enable_metadata_routing"]:
        names += [] if weights is None else ["sample_weight"]
        routed = process_routing(blend, "fit", **{name: name for name in names})
        return [dict(routed[name]["fit"]) for name in members]
    if others := sorted(metadata.keys() - {"groups"}):
        raise TypeError(
            f"There is no parameter {others[0]!r}. A member gets it only if it requests it, under scikit-learn's "
            "enable_metadata_routing."
        )
    grouped = [_keywords(member, "groups") if names else {} for member in members.values()]
    return [first | second for first, second in zip(weighted, grouped, strict=True)]


def weight_keywords(estimator: Any, weights: np.ndarray | None) -> Keywords:
    if relative_weights(weights) is None:
        return {}
    if keywords := _keywords(estimator, "sample_weight", any_keyword_will_do=True):
        return keywords
    raise TypeError(f"{estimator!r} takes no sample_weight. Replace it, or give only weights of 0 and 1.")


def _keywords(estimator: Any, name: str, any_keyword_will_do: bool = False) -> Keywords:
    """Return how an estimator takes one argument, if it does. Without routing, a pipeline's last step gets it."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        step, last = estimator.steps[-1]
        return {f"{step}__{keyword}": name for keyword in _keywords(last, name, any_keyword_will_do)}
    parameters = inspect.signature(estimator.fit).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return {name: name} if name in parameters or (any_keyword_will_do and takes_any) else {}
