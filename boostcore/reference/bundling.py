"""Bundles of sparse columns that are never filled in the same row. A column maps its filled rows to their bins."""

Column = dict[int, int]

OPEN_BUNDLES = 64
LANE_BINS = 255


def bin_span(column: Column) -> int:
    return max(column.values()) - min(column.values()) + 1


def bundle_once(columns: list[Column]) -> list[list[int]]:
    """Put each column in the first bundle that has room for its bins, and none of its rows."""
    bundles: list[list[int]] = [[] for _ in range(OPEN_BUNDLES)]
    room = [LANE_BINS] * OPEN_BUNDLES
    bundles_of_row: dict[int, list[int]] = {}
    for number, column in enumerate(columns):
        span = bin_span(column)
        closed = {bundle for row in column for bundle in bundles_of_row.get(row, [])}
        for bundle in range(OPEN_BUNDLES):
            if bundle not in closed and room[bundle] >= span:
                bundles[bundle].append(number)
                room[bundle] -= span
                for row in column:
                    bundles_of_row.setdefault(row, []).append(bundle)
                break
    return [bundle for bundle in bundles if len(bundle) > 1]


def merge(bundle: list[Column], n_rows: int) -> list[int]:
    """One value a row: 0 where no column is filled, and then each column's bins in turn."""
    lane, first = [0] * n_rows, 1
    for column in bundle:
        lowest = min(column.values())
        for row, bin in column.items():
            lane[row] = first + bin - lowest
        first += bin_span(column)
    return lane
