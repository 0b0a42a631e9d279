"""Records this version's files and public names: `python -m tests.compatibility`, before each release.

It only ever adds. A file or a name that is already recorded stays as it is.
"""

import json
from pathlib import Path

import numpy as np

import boostcore
from tests.compatibility.examples import HERE, MAKERS, results, saved_bytes
from tests.compatibility.interface import PINNED, describe_interface


def add_files(folder):
    folder.mkdir(exist_ok=True)
    for name, make in MAKERS.items():
        if not (folder / name).exists():
            # The results are those of the object that was never saved.
            thing = make()
            (folder / name).write_bytes(saved_bytes(thing, Path(name).suffix))
            lines = [
                f" {json.dumps(key)}: {json.dumps(value, default=np.ndarray.tolist)}"
                for key, value in results(name, thing).items()
            ]
            (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def add_names(path):
    recorded = path.read_text().splitlines() if path.exists() else []
    path.write_text("".join(f"{line}\n" for line in sorted({*recorded, *describe_interface()})))


if __name__ == "__main__":
    add_files(HERE / boostcore.__version__)
    add_names(PINNED)
