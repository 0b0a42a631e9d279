import numpy as np
import pyarrow as pa
import pytest

from boostcore import Dataset
from boostcore.cli.trial import split_sample
from boostcore.collective.row_shard import RowShard
from boostcore.data.dataset import state_of
from boostcore.training.folds import Units

CLASSES = np.repeat([0, 1, 2], [200, 50, 1])


def test_a_fraction_of_each_class_is_held_out_but_never_its_only_row():
    units = Units(CLASSES, RowShard(len(CLASSES)), None, None, by_class=True)
    assert np.bincount(CLASSES[units.hold_out(0.7, seed=0)], minlength=3).tolist() == [140, 35, 0]


@pytest.mark.parametrize("kind", ["groups", "copies"])
def test_groups_and_copies_go_to_one_side_whole(kind):
    labels = np.arange(200) % 40
    units = Units(np.zeros(200), RowShard(200), **{"groups": None, "copies": None, kind: labels}, by_class=False)
    held = [np.flatnonzero(units.hold_out(0.25, seed=0)), *(test for _, test in units.folds(4, seed=0))]
    assert [sorted(np.bincount(labels[rows], minlength=40)) for rows in held] == [[0] * 30 + [5] * 10] * 5


def trial_rows(groups, weights=None):
    rows = np.arange(len(CLASSES))
    data = state_of(Dataset(rows[:, None], CLASSES, sample_weight=weights))
    tables = [pa.table({"row": part}) for part in np.array_split(rows, 3)]
    return [np.concatenate([each["row"] for each in side]) for side in split_sample(tables, data, groups, np.arange(3))]


def test_the_commands_trial_divides_the_rows_that_have_a_weight():
    training, held = trial_rows(None, weights=np.arange(len(CLASSES)) >= 100)
    assert sorted([*training, *held]) == list(range(100, len(CLASSES)))
    assert np.bincount(CLASSES[held]).tolist() == [20, 10]


@pytest.mark.parametrize("rare_group", range(5))
def test_the_commands_trial_trains_on_every_class_whichever_group_holds_it(rare_group):
    groups = np.append(np.arange(len(CLASSES) - 1) % 5, rare_group)
    training, held = trial_rows(groups)
    assert set(CLASSES[training]) == {0, 1, 2}
    assert set(groups[training]).isdisjoint(groups[held])
