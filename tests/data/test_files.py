"""Parquet and CSV files, as people save them."""

import bz2
import datetime
import gzip
import lzma
import os

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import boostcore
from boostcore.data.files import parquet_file
from boostcore.data.files import reader as files
from boostcore.data.files.reader import Roles, labelled_rows

CLEAN = {"size": [1.5, 2.25, -3.0], "code": ["007", "12", "007"], "town": ["Ely", "Rye, Kent", None], "y": [1, 2, 3]}
BODY = '1.5,007,Ely,1\n2.25,12,"Rye, Kent",2\n-3,007,,3\n'
PLAIN = "size,code,town,y\n" + BODY


def labelled_batches(paths, ignore=(), categorical_features=None, **roles):
    rows = labelled_rows(paths, Roles(**roles), ignore, categorical_features)
    return lambda: (Roles(**roles).split(batch.values) for batch in rows)


def read(paths, **options):
    batches = list(labelled_batches(paths, target="y", **options)())
    X = pa.concat_tables([batch[0] for batch in batches], promote_options="permissive")
    return X.to_pydict() | {"y": [value for batch in batches for value in batch[1].to_pylist()]}


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def column(save):
    """Read some cells as the one feature of a file."""

    def column(cells, delimiter="\t", **options):
        return read(save(f"x{delimiter}y\n" + "".join(f"{cell}{delimiter}1\n" for cell in cells)), **options)["x"]

    return column


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(files, "_MAX_BATCH_ROWS", 2048)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "size;code;town;y\n1,5;007;Ely;1\n2,25;12;Rye, Kent;2\n-3;007;;3\n",
        "size\tcode\ttown\ty\n1.5\t007\tEly\t1\n2.25\t12\tRye, Kent\t2\n-3\t007\t\t3\n",
        "size|code|town|y\n1.5|007|Ely|1\n2.25|12|Rye, Kent|2\n-3|007||3",
        '\ufeff"size",code,town,y\n' + BODY,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\r\n", 2),
        "Title\n" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r\n", 1),
        "Title\r\n\r\n" + PLAIN,
        PLAIN.replace(",2\n", ',"2"\r\n'),
        "\n\n" + PLAIN.replace("\n", "\n\n  \n,,,\n"),
        "Houses; sold, in 2024\n\n" + PLAIN,
        '"Houses, sold",,,\n,,,\nExported,2024-01-31,by,me\n' + PLAIN,
        "y,,,\n" + PLAIN,
        "# a comment\nsep=,\n" + PLAIN,
        PLAIN.replace("\n", ",\n"),
        "size,code,town,y\n" + BODY.replace("\n", ",\n"),
        "size,code,town,y,\n" + BODY,
        'size, code, town, y\n1.5, 007, Ely , 1\n2.25, 12, "Rye, Kent", 2\n-3, 007, , 3\n',
        '"size","code","town","y"\n"1.5","007","Ely","1"\n"2.25","12","Rye, Kent","2"\n"-3","007","","3"\n',
        "size,code,town,y\n(m²),,,-\n" + BODY,
        PLAIN.replace("Rye, Kent", "Rye,\u00a0Kent").replace(",3\n", ",\uff13\n"),
        PLAIN + "\nSource: the land registry,,,\n",
        PLAIN.replace("-3,", "size,code,town,y\n-3,"),
        'Unnamed: 0,size,code,town,y\n0,1.5,007,Ely,1\n1,2.25,12,"Rye, Kent",2\n2,-3,007,,3\n',
        ',size,code,town,y\n0,1.5,007,Ely,1\n1,2.25,12,"Rye, Kent",2\n2,-3,007,,3\n',
    ],
)
def test_every_way_of_saving_a_table_reads_the_same(save, text):
    assert read(save(text)) == CLEAN


def test_gzip_is_unpacked_and_a_cut_one_is_refused(save):
    assert read(save(gzip.compress(PLAIN.encode()), "data.csv.gz")) == CLEAN
    long = gzip.compress(("x,y\n" + "".join(f"{row},1\n" for row in range(400_000))).encode(), 1)
    with pytest.raises(ValueError, match=r"cut\.csv\.gz cannot be read"):
        read(save(long[:-20_000], "cut.csv.gz"))


def test_decimal_commas_in_every_column_are_not_delimiters(save):
    assert read(save("x;y\n1,5;2,5\n3,5;4,5\n")) == {"x": [1.5, 3.5], "y": [2.5, 4.5]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("n_plain", [0, 300_000])
def test_text_is_read_in_the_encodings_of_spreadsheets(save, encoding, n_plain):
    text = "x,y\n" + "a,1\n" * n_plain + "Köln,1\n€,1\n" * 50
    assert read(save(text.encode(encoding)))["x"][-2:] == ["Köln", "€"]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_files_are_unpacked(save, suffix):
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
    pack = packers.get(suffix, lambda content: pa.compress(content, "zstd", asbytes=True))
    assert read(save(pack(PLAIN.encode("utf-16")), f"data.csv.{suffix}")) == CLEAN


SALES = "shop,x,y\n" + "".join(f"s{row % 3},{row}.5,{row + 1}\n" for row in range(20))


@pytest.mark.parametrize(
    "last", ["Total,200,210", "Grand Total:,,210", "合計,200,210", ",200.0,210", "Summe,200,210\n\nSource: our tills"]
)
def test_a_row_of_totals_is_left_out(save, last):
    with pytest.warns(UserWarning, match="holds totals"):
        assert read(save(SALES + last)) == read(save(SALES))


def test_a_last_row_that_sums_nothing_is_data_or_in_doubt(save):
    assert read(save(SALES + ",200,7"))["y"][-1] == 7
    assert read(save(SALES + "Total,1,2\nTotal,3,4"))["y"][-2:] == [2, 4]
    with pytest.raises(ValueError, match="labelled 'Total', but does not hold the sums"):
        read(save(SALES + "Total,3,4"))
    with pytest.raises(ValueError, match="rows of subtotals"):
        read(save(SALES + "All shops,200,210\nTotal,200,210"))


def test_blank_rows_are_told_of_and_a_column_needs_a_name(save):
    with pytest.warns(UserWarning, match="Left out 1 blank row"):
        read(save(PLAIN + ",,,\n"))
    with pytest.raises(ValueError, match=r"Column 2 of .* has no name"):
        read(save("x,,y\n0,5,1\n"))


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Sales")
    for row in [["Sales in 2024"], [], ["x", "code", "day", "y"], [1.234, "007", DAYS[0], 1], [2, "12", DAYS[1], 2]]:
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert read(path) == {"x": [1.234, 2], "code": ["007", "12"], "day": DAYS, "y": [1, 2]}
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(ValueError, match="on each of the sheets 'Sales', 'Sales Copy'"):
        read(path)


UTC_NOON = datetime.datetime(2024, 1, 31, 12)
DAYS = [datetime.datetime(2024, 2, 1), datetime.datetime(2024, 1, 31)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "", "NULL", "N/A", "nan", "?", " 2 "], [1, None, None, None, None, None, None, 2]),
        (["NA", "None", "GB", ""], ["NA", "None", "GB", None]),
        (["1e3", "+.5", "-inf", "\u22122"], [1000, 0.5, -np.inf, -2]),
        (["1,234.5", "12", "1,234"], [1234.5, 12, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1 234,5", "1\u00a0000", "2'000"], [1234.5, 1000, 2000]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234"], [1.234]),
        (["007", "2.5"], [7, 2.5]),
        (["007", "10", "11", "A1"], ["007", "10", "11", "A1"]),
        (["9007199254740993", "-1"], [2**53 + 1, -1]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["#1", "'a", "b'", '5" nail', '"say ""hi""\nthere"'], ["#1", "'a", "b'", '5" nail', 'say "hi" there']),
        (['"a \\"b\\" c"', "d"], ['a "b" c', "d"]),
        (['"C:\\"', '"d"'], ["C:\\", "d"]),
        (["2024-02-01", "2024/1/31"], DAYS),
        (["01/02/2024", "31/01/2024"], DAYS),
        (["2/1/24", "1/31/24"], DAYS),
        (["01.02.2024"], DAYS[:1]),
        (["1-Feb-24", "31 January 2024"], DAYS),
        (["Feb 1, 2024"], DAYS[:1]),
        (["2024-01-31T12:00:00Z", "2024-01-31 13:30+01:30", "2024-01-31 07:00:00.000-05"], [UTC_NOON] * 3),
        (["1/31/2024 12:00 PM", "2/1/2024 12:00:00 AM"], [UTC_NOON, DAYS[0]]),
        (["09:30", "1:00:01.25 pm"], [datetime.timedelta(hours=9.5), datetime.timedelta(hours=13, seconds=1.25)]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["", ""], [None, None]),
    ],
)
def test_cells_are_read_as_they_are_meant(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "12"], "'x' .* is ambiguous: '1,234' has either a decimal mark or a thousands separator"),
        (["01/02/2024"], "ambiguous: '01/02/2024' has either the day or the month first"),
        (["1", "2", "oops", "4", "<5"], "'x' .* holds numbers, but has other cells: 'oops' in row 3, '<5' in row 5"),
        (["1.5", "2.5", "3,5"], "other cells: '3,5' in row 3"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "holds dates, but has other cells: '2024-02-30' in row 3"),
        ([*(f"{n} kg" for n in range(40)), "300 g"], "differ in their units: '0 kg', '300 g'"),
        (["23-01-15", "23-02-15"], "either the day or the year first"),
        (["15/03/55", "31/03/85"], "'15/03/55' does not tell its century"),
    ],
)
def test_doubtful_cells_are_shown(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells)


def test_other_columns_settle_a_lone_mark(save, column):
    assert read(save("x;y\n1,234;0,5\n"))["x"] == [1.234]
    assert read(save("x;y\n1.234;0,5\n"))["x"] == [1234]
    assert read(save('x,y\n"1,234",0.5\n'))["x"] == [1234]
    with pytest.raises(ValueError, match="ambiguous"):
        column(["1.234"], delimiter=";")


def test_listed_categories_stay_whole_numbers_unless_that_would_lose_something(column):
    assert column(["7", "8.0", "NA"], categorical_features=["x"]) == [7, 8, None]
    assert column(["7", "007"], categorical_features=[0]) == ["7", "007"]
    assert column(["1.1", "1.10", "2", "3+"], categorical_features=["x"]) == ["1.1", "1.10", "2", "3+"]


@pytest.mark.usefixtures("small_batches")
def test_the_last_row_has_a_say_in_the_type_and_order_is_kept(column):
    numbers = list(range(30_000))
    assert column([*numbers, 0.5]) == [*numbers, 0.5]
    assert column([*numbers, '"007"']) == [*map(str, numbers), "007"]
    assert column([""] * 5000 + ["2024-02-01"])[-1] == DAYS[0]
    with pytest.raises(ValueError, match="'oops' in row 30,001"):
        column([*numbers, "oops"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n3\n4,5\n", "Line 3 of .* has fewer cells than the header's 2: '3'"),
        ("Title\n\nx,y\n1,2\n3,4,5\n", "Line 5 of .* has more cells than the header's 2: '3,4,5'"),
        ("x,y\n1,2\n3,4,,5\n", "Line 3 of .* has more cells"),
        ('x,y\n1,2\n3,"4\n5,6\n', "Line 3 of .* has a quote that is not closed"),
        ("x,y\r\n1,2\n3,4,5\r\n", "Line 3 of .* has more cells"),
        ("x,note,y\n1,,\n2,,\n3,4,5,\n", "Line 4 of .* has more cells"),
        ('x,y\n"5 nail,1\n"6 nail,2\n', "Line 2 of .* has a quote that is not closed"),
        (("x,y\n" + "Москва,1\n" * 9).encode("cp1251"), "Save it as CSV in UTF-8"),
        ("x,y\na,1\n".encode("utf-16-le"), "NUL characters.*UTF-8"),
        ("1 3:0.5 7:1\n0 2:1\n", "libsvm"),
        ('{"x": 1, "y": 2}\n', "is JSON"),
        (b"PK\x03\x04", "zip archive"),
        ("x,y\na\0b,1\n", "NUL characters"),
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("x,x,y\n1,2,3\n", "more than one column named 'x'"),
        ("Title\na;b\n1;2\n", "has no column 'y'. Its columns are 'a', 'b'"),
        ("y\n1\n", "no column to learn from"),
        (b"PAR1 and no more", "not a readable Parquet file"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        read(save(content))


def test_any_text_is_a_name(save):
    names = ['a "b"', "it's", "x); DROP TABLE t; --", "X", "x", "größe [m²]", "two\nlines", "2024"]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    path = save(f"{header},y\n" + "1," * len(names) + "1\n", "it's [a] *.csv")
    save(PLAIN, "it's a b.csv")
    assert list(read(path)) == [*names, "y"]


def test_a_header_alone_gives_no_rows(save):
    assert read(save("x,y\n")) == {"x": [], "y": []}


def test_files_are_matched_by_name_and_typed_together(save, tmp_path):
    save("y;x;day\n2;007;01/02/2024\n", "b.csv")
    save("x;day;y\n1;31/01/2024;1,5\n", "a.csv")
    assert read(str(tmp_path / "*.csv")) == {"x": ["1", "007"], "day": DAYS[::-1], "y": [1.5, 2]}
    save("x,day,y,more\n1,,2,3\n", "c.csv")
    with pytest.raises(ValueError, match=r"a\.csv has no column 'more'"):
        read(str(tmp_path / "*.csv"))
    assert read(str(tmp_path / "*.csv"), ignore=["more"])["y"] == [1.5, 2, 2]


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_dataset_of_files_is_that_of_the_table(save, tmp_path, name):
    save(PLAIN)
    pq.write_table(pa.table(CLEAN), tmp_path / "data.parquet")
    X = {name: cells for name, cells in CLEAN.items() if name != "y"}
    both = [boostcore.Dataset.from_files(tmp_path / name, target="y"), boostcore.Dataset(X, CLEAN["y"])]
    ours, expected = (boostcore.train(data, loss="squared_error", n_estimators=3) for data in both)
    assert list(ours.categories) == ["code", "town"]
    assert ours.predict(X).tolist() == expected.predict(X).tolist()


def test_only_local_files_are_read(save, tmp_path):
    with pytest.raises(FileNotFoundError):
        read(str(tmp_path / "*.csv"))
    with pytest.raises(ValueError, match="holds no files"):
        read(tmp_path)
    with pytest.raises(ValueError, match="cannot be read twice"):
        read(os.devnull)
    with pytest.raises(ValueError, match="more than once"):
        read([save(PLAIN), tmp_path / "*.csv"])
    with pytest.raises(ValueError, match="one format"):
        read([save(PLAIN), save("PAR1", "other")])


def test_roles_are_taken_out_but_for_the_offset(save):
    path = save("id,x,w,o,q,y\nk,1,2,3,a,5\n")
    options = {"target": "y", "sample_weight": "w", "offset": "o", "query_id": "q"}
    ((X, y, weights, offset, queries),) = labelled_batches(path, **options, ignore=["id"])()
    assert (X.to_pydict(), offset) == ({"x": [1], "o": [3]}, None)
    assert [part.to_pylist() for part in (y, weights, queries)] == [[5], [2], ["a"]]
    with pytest.raises(ValueError, match="no column 'idd' to ignore"):
        labelled_batches(path, **options, ignore=["idd"])
    with pytest.raises(ValueError, match="must be different columns"):
        labelled_batches(path, target="y", sample_weight="y")


@pytest.mark.usefixtures("small_batches")
def test_parquet_keeps_its_rows_types_and_names(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_file, "_MAPPED_BYTES", 50_000)
    table = pa.table({"a.b": np.arange(9000, dtype=np.float32), "a": ["007"] * 9000, "y": np.arange(9000)})
    pq.write_table(table.append_column("__index_level_0__", table["y"]), tmp_path / "1", row_group_size=1700)
    pq.write_table(table[:0], tmp_path / "2")
    pq.write_table(table.select(["y", "a", "a.b"])[:5], tmp_path / "3")
    assert read(tmp_path / "*") == pa.concat_tables([table, table[:5]]).to_pydict()
    batches = [batch[0] for batch in labelled_batches(tmp_path / "1", target="y")()]
    assert max(map(len, batches)) == 2048
    assert batches[0]["a.b"].type == pa.float32()


@pytest.mark.parametrize(
    "index", [pd.Index([5, 3, 4]), pd.Index([5, 3, 4], name="id"), pd.Index([5, 3, 4], name="__null_dask_index__")]
)
@pytest.mark.parametrize("write", [pq.write_table, pyarrow.feather.write_feather])
def test_a_frames_index_is_no_feature(tmp_path, index, write):
    write(pa.table(pd.DataFrame(CLEAN, index)), tmp_path / "data")
    assert read(tmp_path / "data") == CLEAN


def test_a_folder_is_a_table_and_its_partitions_are_columns(tmp_path):
    table = tmp_path / "run=1" / "table"
    for part in range(12):
        (folder := table / f"year={2020 + part // 11}" / "town=St%20Ives").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"x": [part], "y": [1]}), folder / f"part.{part}.parquet")
    (table / "_SUCCESS").touch()
    assert read(table) == {"x": list(range(12)), "year": [2020] * 11 + [2021], "y": [1] * 12}
    ((X, *_),) = labelled_batches(folder, target="town", ignore=["y"])()
    assert X.to_pydict() == {"x": [11]}
    (table / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        read(table)


def test_partition_columns_keep_their_codes_and_booleans(tmp_path):
    pd.DataFrame({"code": ["007", "12"], "new": [True, False], "y": [1, 2]}).to_parquet(
        tmp_path, partition_cols=["code", "new"]
    )
    assert read(tmp_path) == {"code": ["007", "12"], "new": [True, False], "y": [1, 2]}


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    table = {"shop": ["a", "a", "b", "b"], "x": [1, 2, 1, 2], "y": [1, 2, 3, 4]}
    pd.DataFrame(table).set_index(["shop", "x"]).to_excel(tmp_path / "book.xlsx", startcol=2)
    assert read(tmp_path / "book.xlsx") == table


def test_sparks_timestamps_and_string_views_are_read(tmp_path):
    days = [datetime.datetime(1, 1, 1), datetime.datetime(9999, 12, 31)]
    pq.write_table(
        pa.table({"x": days, "y": [1, 2]}), tmp_path / "1", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read(tmp_path / "1")["x"] == days
    pq.write_table(pa.table({name: pa.array(["a", "b"], pa.string_view()) for name in "xy"}), tmp_path / "2")
    assert boostcore.Dataset.from_files(tmp_path / "2", target="y").subset([0])
