"""Chooses, at import, the instruction set that the hot loops run in.

Each module of hot loops is compiled once for every instruction set. The baseline build lies beside its source, and
the others in the folders `_avx2` and `_avx512` next to it. A package puts the chosen folder first on its
`__path__`, so that both `import` and `cimport` find that build, and no loop needs to know.
"""

import os
from collections.abc import MutableSequence

try:
    from boostcore.runtime.cpu import supported_instruction_sets
except ModuleNotFoundError as error:
    raise ImportError(
        "boostcore's compiled modules are not built for this Python. In the checkout, run: pip install -e ."
    ) from error


def _choose_instruction_set() -> str:
    supported = supported_instruction_sets()
    chosen = os.environ.get("BOOSTCORE_ISA") or supported[-1]
    if chosen not in supported:
        raise ValueError(f"BOOSTCORE_ISA is {chosen!r}, but this processor offers only {', '.join(supported)}.")
    return chosen


INSTRUCTION_SET = _choose_instruction_set()


def prefer_tuned_builds(package_path: MutableSequence[str]) -> None:
    """Make a package import its modules as built for `INSTRUCTION_SET`."""
    if INSTRUCTION_SET != "baseline":
        package_path.insert(0, os.path.join(package_path[0], f"_{INSTRUCTION_SET}"))
