"""What each `effort` spends. Nothing here looks at a clock, so a fit is the same on any machine."""

from dataclasses import dataclass

from boostcore.derived.recipes import FAMILIES


@dataclass(frozen=True)
class Effort:
    """
    Attributes
    ----------
    families : those of derived features that "auto" tries.
    searched_rows : the most rows on which it tries them.
    n_scouts, scout_rate, scout_rounds : how many fits make a trial, and at what rate for how many rounds at most.
    n_searched_inputs : how many of the most useful inputs are combined with one another.
    n_picks, n_passes : the most features that a family adds at once, and how often it may do so.
    """

    families: tuple[str, ...]
    searched_rows: int
    n_scouts: int
    scout_rate: float
    scout_rounds: int
    n_searched_inputs: int
    n_picks: int
    n_passes: int


EFFORTS = {
    "quick": Effort(("calendar", "words"), 2**14, 2, 0.4, 20, 8, 4, 1),
    "standard": Effort(FAMILIES, 2**16, 2, 0.3, 35, 12, 10, 1),
    "thorough": Effort(FAMILIES, 2**18, 5, 0.2, 100, 20, 10, 2),
}
