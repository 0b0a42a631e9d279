"""Training and prediction on a Dask cluster. This needs the `dask` extra."""

from boostcore.checks.extras import import_extra

import_extra("distributed", "dask")

from boostcore.dask.prediction import predict  # noqa: E402
from boostcore.dask.training import train  # noqa: E402

__all__ = ["predict", "train"]
