"""Free text as bags of words. A *word* is a run of letters or digits without its case, or two such in a row."""

import array
import functools
import itertools
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boostcore.limits import FEW_CATEGORIES, MAX_WORDS
from boostcore.schema import Feature

_LETTERS = re.compile(r"\w+")
# A word that fewer rows or different cells have could tell who wrote it, and teaches little.
MIN_WORD_ROWS, MIN_WORD_CELLS = 10, 3
_SURVEYED_LABELS = 100


class Bags(NamedTuple):
    """Cell i has the `words` from `starts[i]` to `starts[i + 1]`, as places in a vocabulary, each once."""

    starts: np.ndarray
    words: np.ndarray


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.words)

    @functools.cached_property
    def _place_of(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def places_in(self, text: str) -> Collection[int | None]:
        found = dict.fromkeys(map(self._place_of.get, words_of(text)))
        found.pop(None, None)
        return found


NO_WORDS = Vocabulary(())


@dataclass(frozen=True, eq=False)
class Corpus:
    """The different cells of a column of text, and the words to look for in them."""

    cells: Sequence[str]
    vocabulary: Vocabulary = NO_WORDS

    @functools.cached_property
    def bags(self) -> Bags:
        starts, words = [0], array.array("i")
        for cell in self.cells:
            words.extend(self.vocabulary.places_in(cell))  # type: ignore[arg-type]
            starts.append(len(words))
        return Bags(np.array(starts, np.intp), np.array(words, np.int32))


def words_of(text: str) -> list[str]:
    singles = _LETTERS.findall(text.casefold())
    return [*singles, *map(" ".join, itertools.pairwise(singles))]


def has_words(feature: Feature) -> bool:
    """Whether a feature has many labels, of which a good part are several words long."""
    if len(feature.categories) <= FEW_CATEGORIES:
        return False
    labels = feature.categories[:: len(feature.categories) // _SURVEYED_LABELS + 1]
    return 4 * sum(isinstance(label, str) and _is_phrase(label) for label in labels) > len(labels)


def _is_phrase(text: str) -> bool:
    """Without spaces it takes words of letters alone, since a code such as a UUID has parts too."""
    return len(text.split()) > 1 or sum(map(str.isalpha, _LETTERS.findall(text))) > 1


def shared_words(rows_of_cell: Mapping[str, int]) -> Vocabulary:
    """Return the words that most cells have, among those that many rows share, sorted."""
    n_cells, n_further_rows = Counter[str](), Counter[str]()
    for cell, n_rows in rows_of_cell.items():
        n_cells.update(words := set(words_of(cell)))
        if n_rows > 1:
            n_further_rows.update(dict.fromkeys(words, n_rows - 1))
    shared = sorted(
        word for word, n in n_cells.items() if n >= MIN_WORD_CELLS and n + n_further_rows[word] >= MIN_WORD_ROWS
    )
    return Vocabulary(tuple(sorted(sorted(shared, key=n_cells.__getitem__, reverse=True)[:MAX_WORDS])))
