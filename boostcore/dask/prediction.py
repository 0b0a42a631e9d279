"""`predict` on a cluster: the model goes to each worker once, and the rows stay where they are."""

from typing import Any

import dask
import dask.array
import distributed
import numpy as np

from boostcore.dask.partitions import check_client, cut_like, row_blocks
from boostcore.model.model import Model


def predict(
    client: distributed.Client,
    model: Model,
    X: Any,
    *,
    output: str = "response",
    n_rounds: int | None = None,
    offset: Any = None,
) -> dask.array.Array:
    """Return a lazy Dask array of what `Model.predict` gives, with a chunk for each of X's partitions.

    Parameters
    ----------
    client : distributed.Client
    model : Model
    X : Dask array or frame
    output, n_rounds
        As for `Model.predict`.
    offset : number, column name or Dask collection, optional

    Examples
    --------
    >>> import boostcore, boostcore.dask, dask.array, distributed
    >>> model = boostcore.train(boostcore.Dataset([[0], [1]], ["no", "yes"]), loss="log_loss")
    >>> with distributed.Client(n_workers=1, dashboard_address=None) as client:
    ...     boostcore.dask.predict(client, model, dask.array.eye(2)[:, :1], output="label").compute().tolist()
    ['yes', 'no']
    """
    check_client(client)
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a boostcore.Model, such as an estimator's model_, not a {type(model).__name__}."
        )
    blocks, is_array = row_blocks(X, "X"), isinstance(X, dask.array.Array)
    offsets = cut_like(X, len(blocks), offset, "offset")
    options: dict[str, Any] = {"output": output, "n_rounds": n_rounds}
    # No rows, so that a mistake is reported at once, and the result's type is known.
    no_rows = np.empty((0, *X.shape[1:]), X.dtype) if is_array else X._meta
    example = model.predict(no_rows, offset=0 if dask.is_dask_collection(offset) else offset, **options)
    sent = client.scatter(model, hash=False)
    chunks = [
        dask.array.from_delayed(
            dask.delayed(_predict_block)(sent, block, own_offset, options), (n_rows, *example.shape[1:]), meta=example
        )
        for block, own_offset, n_rows in zip(
            blocks, offsets, X.chunks[0] if is_array else [np.nan] * len(blocks), strict=True
        )
    ]
    return dask.array.concatenate(chunks)


def _predict_block(model: Model, X: Any, offset: Any, options: dict[str, Any]) -> np.ndarray:
    # Dask runs a task on each of a worker's threads already.
    return model.predict(X, offset=offset, n_jobs=1, **options)
