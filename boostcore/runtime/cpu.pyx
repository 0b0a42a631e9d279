"""Asks the processor which builds it can run."""

from boostcore.runtime.machine cimport has_avx2, has_avx512


def supported_instruction_sets():
    """Return the names that BOOSTCORE_ISA may take here, narrowest first."""
    return ["baseline"] + ["avx2"] * bool(has_avx2()) + ["avx512"] * bool(has_avx512())
