"""The model file: what goes into the archive, and the checks on the way back."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from boostcore.archive import Archive, pack
from boostcore.losses.links import CLASS_LINKS, NUMBER_LINKS
from boostcore.model.additive import Additive
from boostcore.model.predictor import TreePredictor
from boostcore.schema import Category, Schema

FORMAT = "boostcore model"
VERSION = 1
_BODIES: dict[str, Any] = {body.KIND: body for body in (TreePredictor, Additive)}

# Text types are stored without their length, so that a file cannot declare a huge one.
_LABEL_TYPE = re.compile(r"b1|[iu][1248]|f[248]|[mM]8\[\w+\]|[OSU]")


def encode_model(parts: Mapping[str, Any]) -> bytes:
    """Take a `Model`'s constructor arguments."""
    settings, arrays = parts["body"].stored()
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": parts["body"].KIND,
        **settings,
        "link": parts["link"],
        "schema": parts["schema"].to_json(),
        "classes": None if parts["classes"] is None else _encode_classes(parts["classes"]),
        "params": parts["params"],
        "history": parts["history"],
    }
    return pack(header, arrays | ({} if parts["calibration"] is None else {"calibration": parts["calibration"]}))


def decode_model(content: bytes) -> dict[str, Any]:
    """Return a `Model`'s constructor arguments."""
    archive = Archive(content)
    header = archive.header
    if header["format"] != FORMAT:
        raise ValueError(f"it holds a {header['format']}")
    if header["version"] != VERSION:
        raise ValueError(f"its format version is {header['version']}, and this boostcore reads {VERSION}. Upgrade")
    if header["kind"] not in _BODIES or header["link"] not in NUMBER_LINKS + CLASS_LINKS:
        raise ValueError(f"it is a {header['kind']} model with a {header['link']} link, which needs a newer boostcore")
    schema = Schema.from_json(header["schema"])
    body = _BODIES[header["kind"]].restore(archive, schema)
    classes = None if header["classes"] is None else _decode_classes(header["classes"])
    if not schema.features or header["link"] == ("logistic" if body.n_outputs > 1 else "softmax"):
        raise ValueError("it is inconsistent in its features or its link")
    if classes is not None and header["link"] in NUMBER_LINKS:
        raise ValueError("it is inconsistent in its link, which gives its classes no probabilities")
    if classes is not None and classes.shape != (max(body.n_outputs, 2),):
        raise ValueError("it is inconsistent in its classes")
    history = {str(name): [float(value) for value in values] for name, values in header["history"].items()}
    calibration = archive.array("calibration", np.float64) if "calibration" in header["shapes"] else None
    if calibration is not None and not (calibration.ndim == 1 and (calibration[1:] >= calibration[:-1]).all()):
        raise ValueError("it is inconsistent in its calibration")
    link, params = header["link"], dict(header["params"])
    return {
        "schema": schema,
        "body": body,
        "link": link,
        "classes": classes,
        "params": params,
        "history": history,
        "calibration": calibration,
    }


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Turn whatever a malformed file makes the decoding raise into one ValueError that names it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source} is not a usable boostcore model: {error}.") from error
    except (
        zipfile.BadZipFile,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RuntimeError,
        EOFError,
    ) as error:
        raise ValueError(f"{source} is not a usable boostcore model: it is malformed ({error!r}).") from error


def _encode_classes(classes: np.ndarray) -> dict[str, Any]:
    kind = classes.dtype.kind
    if kind == "S":
        return {"type": kind, "labels": [label.decode("latin-1") for label in classes.tolist()]}
    labels = (classes.astype(np.int64) if kind in "mM" else classes).tolist()
    return {"type": kind if kind in "OU" else classes.dtype.str[1:], "labels": labels}


def _decode_classes(stored: dict[str, Any]) -> np.ndarray:
    labels = stored["labels"]
    if not _LABEL_TYPE.fullmatch(stored["type"]) or not all(isinstance(label, Category) for label in labels):
        raise ValueError("it is inconsistent in its classes")
    return np.array([label.encode("latin-1") for label in labels] if stored["type"] == "S" else labels, stored["type"])
