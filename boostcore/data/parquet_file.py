"""One Parquet file, read a batch at a time."""

import contextlib
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

_MAPPED_BYTES = 2**27


def is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1" or path.lower().endswith(".parquet")


class ParquetFile:
    BATCH_CELLS = 2**22

    def __init__(self, path: str) -> None:
        self.path = path
        with self._opened() as file:
            # pandas saves an index that has no name, such as the row numbers left by a filter, under such a name.
            self.names = [name for name in file.schema_arrow.names if not re.fullmatch(r"__index_level_\d+__", name)]

    def tables(self, names: list[str], batch_rows: int) -> Iterator[pa.Table]:
        """Yield at least one table, so that a file of no rows still shows its columns."""
        with self._opened() as file:
            metadata, schema = file.metadata, file.schema_arrow
        if not metadata.num_rows:
            yield schema.empty_table().select(names)
            return
        for row_groups in _runs_of_row_groups(metadata):
            with self._opened(metadata) as file:
                for batch in file.iter_batches(batch_rows, row_groups, names, use_threads=False):
                    yield pa.Table.from_batches([batch]).select(names)

    @contextlib.contextmanager
    def _opened(self, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
        # Mapped, since a buffer would hold a copy of a whole row group.
        try:
            with pa.memory_map(self.path) as source:
                yield pq.ParquetFile(source, metadata=metadata, pre_buffer=False, page_checksum_verification=True)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise ValueError(f"{self.path} is not a readable Parquet file: {error}") from error


def _runs_of_row_groups(metadata: pq.FileMetaData) -> Iterator[list[int]]:
    """Each run is mapped afresh, so that the pages of those before it are let go."""
    run, size = [], 0
    for number in range(metadata.num_row_groups):
        run.append(number)
        size += metadata.row_group(number).total_byte_size
        if size >= _MAPPED_BYTES or number == metadata.num_row_groups - 1:
            yield run
            run, size = [], 0
