"""Which of a team's rows one member holds. Rows are numbered as they would be in one table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from boostcore.runtime import team
from boostcore.runtime.hashing import uniforms, uniforms_at


@dataclass(frozen=True, eq=False)
class Share:
    """Of `n_rows` in all, the member holds those with the ascending `numbers`. None stands for a team of one."""

    n_rows: int
    numbers: np.ndarray | None = None

    @classmethod
    def of_runs(cls, places: np.ndarray, lengths: np.ndarray) -> Share:
        """Number the rows of this member's runs, which lie among the other members' in the order of their `places`."""
        firsts, n_rows = first_rows(places, lengths)
        return cls(n_rows, np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()))

    def uniforms(self, key: int) -> np.ndarray:
        """Return each of the member's rows' draws from a stream."""
        return uniforms(key, self.n_rows) if self.numbers is None else uniforms_at(key, self.numbers)

    def take(self, chosen: np.ndarray) -> tuple[np.ndarray, Share]:
        """Given numbers of the team's rows, return the member's own rows among them, and their share of the result."""
        if self.numbers is None:
            return chosen, Share(len(chosen))
        is_own = np.isin(chosen, self.numbers)
        return np.searchsorted(self.numbers, chosen[is_own]), Share(len(chosen), np.flatnonzero(is_own))

    def where(self, mask: np.ndarray) -> tuple[np.ndarray, Share]:
        """The same for a mask, which each member gives for its own rows."""
        own = np.flatnonzero(mask)
        if self.numbers is None:
            return own, Share(len(own))
        run_starts = np.flatnonzero(np.diff(self.numbers, prepend=-2) != 1)
        return own, Share.of_runs(self.numbers[run_starts], np.diff(np.searchsorted(own, run_starts), append=len(own)))

    def gather(self, per_row: np.ndarray) -> np.ndarray:
        """Return to the leader the entries of all the rows, along the last axis. The others keep their own."""
        if self.numbers is None or not (parts := team.report((self.numbers, per_row))):
            return per_row
        whole = np.empty((*per_row.shape[:-1], self.n_rows), per_row.dtype)
        for numbers, values in parts:
            whole[..., numbers] = values
        return whole

    def whole(self, per_row: np.ndarray) -> np.ndarray:
        """Return the entries of all the rows to every member."""
        return team.announce(self.gather(per_row))


def first_rows(places: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the number of the first row in each of the member's runs, and how many rows the team has."""
    all_places, all_lengths = team.decide(np.hstack, np.array([places, lengths], np.intp))
    order = np.argsort(all_places)
    firsts = np.cumsum(all_lengths[order]) - all_lengths[order]
    return firsts[np.searchsorted(all_places[order], places)], int(all_lengths.sum())
