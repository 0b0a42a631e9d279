"""What each `effort` spends. Nothing here looks at a clock, so a fit is the same on any machine."""

from dataclasses import dataclass

from boostcore.derived.recipes import FAMILIES


@dataclass(frozen=True)
class Pace:
    """A pilot boosts at `rate` until it is half as far again as its best round, and `patience` rounds more.

    A loss within the fraction `tolerance` of the lowest counts as the best.
    """

    rate: float
    max_rounds: int
    patience: int
    tolerance: float = 0


@dataclass(frozen=True)
class Search:
    """How hard derived features are looked for.

    Attributes
    ----------
    families : those that "auto" tries.
    n_rows : the most rows on which it tries them.
    scout_rate, scout_rounds : the rate of the fits that judge them, and their most rounds.
    n_inputs : how many of the most useful inputs are combined with one another.
    n_picks, n_passes : the most features that a family adds at once, and how often it may do so.
    min_gain : the fraction of the held-out loss that they must take off.
    """

    families: tuple[str, ...]
    n_rows: int
    scout_rate: float
    scout_rounds: int
    n_inputs: int
    n_picks: int
    n_passes: int
    min_gain: float


@dataclass(frozen=True)
class Effort:
    """One value of `effort`.

    Attributes
    ----------
    pace : that of the pilots, but on a large table.
    n_pilots : how many folds are held out in turn, by the rows that a table has fewer of. Any larger one has one.
    challengers : the other settings that get pilots of their own, in turn, and the fraction of the loss by which
        each must win. `challengers.py` has them.
    judged_by_mean : the challengers that need not win on every hold-out, since a wrong win costs little but time.
    max_depth : the most levels of a symmetric tree whose size is not given.
    rate_factor : multiplies the learning rate, and so divides the rounds.
    n_seeds : the fits that are averaged, where that suits. They share those rounds, and so each takes longer steps.
    """

    search: Search
    pace: Pace
    n_pilots: dict[int, int]
    challengers: dict[str, float]
    judged_by_mean: tuple[str, ...]
    max_depth: int
    rate_factor: float
    n_seeds: int = 1


EFFORTS = {
    "quick": Effort(
        Search(
            ("calendar", "words", "projections", "arithmetic"),
            2**13,
            scout_rate=0.4,
            scout_rounds=18,
            n_inputs=8,
            n_picks=5,
            n_passes=1,
            min_gain=0.03,
        ),
        Pace(0.4, 30, 4),
        n_pilots={},
        challengers={},
        judged_by_mean=(),
        max_depth=6,
        rate_factor=3.0,
    ),
    "standard": Effort(
        Search(
            FAMILIES,
            2**16,
            scout_rate=0.3,
            scout_rounds=35,
            n_inputs=12,
            n_picks=10,
            n_passes=1,
            min_gain=0.002,
        ),
        Pace(0.25, 150, 10),
        n_pilots={2500: 4, 30_000: 2},
        challengers={"light_penalty": 0, "deeper": 0.015, "mixed": 0.02},
        judged_by_mean=("light_penalty",),
        max_depth=8,
        rate_factor=1.0,
    ),
    "thorough": Effort(
        Search(
            FAMILIES,
            2**17,
            scout_rate=0.3,
            scout_rounds=35,
            n_inputs=16,
            n_picks=10,
            n_passes=2,
            min_gain=0.001,
        ),
        Pace(0.2, 250, 15),
        n_pilots={10_000: 4, 100_000: 2},
        challengers={"light_penalty": 0, "deeper": 0.01, "more_random": 0.002, "mixed": 0.003},
        judged_by_mean=("light_penalty", "mixed"),
        max_depth=10,
        rate_factor=0.2,
        n_seeds=2,
    ),
}
