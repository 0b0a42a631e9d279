"""Ways to spoil a file that know its structure, so that most of them get past the first check."""

import hashlib
import io
import json
import math
import re
import struct
import zipfile
import zlib

import numpy as np

from boostcore.interop.importers.ubjson import read_ubjson

INTEGERS = [-1, 0, 1, 2, 3, 7, 8, -9, 255, 256, 65535, 65536, 2**20, 2**24, 2**31 - 1, -(2**31), 2**32, 2**63 - 1]
FLOATS = [0.5, -0.0, 5e-324, 1e-300, 1e38, 1e300, -1.7e308, 1.7e308, math.inf, -math.inf, math.nan]
# Words that mean something somewhere in one of the formats.
WORDS = """trees additive sum mean median identity log sorted logistic softmax shares votes margins numbers dates
durations categories LightGBM XGBoost b1 i1 i8 u8 f2 f8 O S U M8[D] m8[ns] M8[0s] M8[Y] m8[as] M8[2147483647W] a@1 a@-1
a@b auto dart multi:softprob binary:hinge binary:logistic count:poisson [1,2] [] 東京 \ud800""".split()  # noqa: SIM905
NESTED = json.loads("[" * 600 + "]" * 600)
ODD_VALUES = [None, True, False, "", "x" * 5000, 10**400, [], {}, [[]], [None], {"a": 1}, [0] * 70, NESTED]
ODD_TEXTS = [str(value).encode() for value in [*INTEGERS, *FLOATS, 10**30, "1e999", "null", "[]", "{}", "true", ""]]


def spoil_bytes(content, rng):
    place, length = rng.randrange(len(content) + 1), rng.randrange(1, 30)
    number = rng.choice(INTEGERS).to_bytes(8, "little", signed=True)[: rng.choice([1, 2, 4, 8])][:: rng.choice([1, -1])]
    return rng.choice(
        [
            content[:place] + rng.randbytes(1) + content[place + 1 :],
            content[:place] + number + content[place + len(number) :],
            content[:place] + content[place + length :],
            content[: place + length] + content[place:],
        ]
    )


def spoil_document(document, rng):
    """Change one value of a JSON document in place. Half the time, shallow ones are as likely as a long list's."""
    places = list(_places(document, 0))
    ((parent, key, _),) = rng.choices(places, [rng.choice([1, 0.4]) ** depth for _, _, depth in places])
    value, way = parent[key], rng.randrange(10)
    if way == 0:
        del parent[key]
    elif way == 1:
        parent[key] = rng.choice([*ODD_VALUES, *INTEGERS, *FLOATS, *WORDS])
    elif way == 2:
        other, other_key, _ = rng.choice(places)
        parent[key] = json.loads(json.dumps(other[other_key]))
    else:
        parent[key] = _of_the_same_type(value, rng)
    # Nothing may be shared, or the next change would reach the constants above.
    return json.loads(json.dumps(document))


def _places(value, depth):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys if depth < 12 else ():
        yield value, key, depth
        yield from _places(value[key], depth + 1)


def _of_the_same_type(value, rng):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([value + 1, value - 1, rng.randrange(8), rng.choice(INTEGERS)])
    if isinstance(value, float):
        return rng.choice([-value, *FLOATS])
    if isinstance(value, str):
        return str(_of_the_same_type(int(value), rng)) if value.isdecimal() and len(value) < 20 else rng.choice(WORDS)
    if isinstance(value, list):
        return rng.choice([[], value[1:], value[:-1], value[::-1], value + value[-1:], value * 2, [value]])
    return rng.choice(ODD_VALUES)


def spoil_array(array, rng):
    flat, way = array.ravel().copy(), rng.randrange(10)
    if way == 0 or not flat.size:
        longer = np.resize(array, (len(array) + rng.choice([1, 2, 300]), *array.shape[1:]))
        return rng.choice([array[:0], array[1:], array[:-1], array[None], array.T, flat, longer])
    if way == 1:
        return array[::-1]
    place, other = rng.randrange(flat.size), rng.randrange(flat.size)
    if way == 2:
        flat[[place, other]] = flat[[other, place]]
    else:
        odd = FLOATS if flat.dtype.kind == "f" else [rng.choice(INTEGERS), rng.randrange(-1, 9)]
        value = np.array(rng.choice([*odd, flat[other], flat[place] + 1, flat[place] - 1]))
        flat[slice(None) if way == 3 else place] = value.astype(flat.dtype)
    return flat.reshape(array.shape)


# Our own files. Each comes out with the right checksum.

_TYPES = {
    "i4": "feature left category_set grouping rows child_distance cell_of_row",
    "i8": "tree_starts n_rows round_starts columns starts queries derived_cell_steps",
    "u1": "category_sets groupings missing_left n_thresholds bins zero_bins has_weight starts_run",
    "u8": "corrections",
}


def open_archive(content):
    """Return the header, less its shapes, and the arrays."""
    with zipfile.ZipFile(io.BytesIO(content)) as zipped:
        header, arrays = json.loads(zipped.read("header.json")), {}
        for name, shape in header.pop("shapes").items():
            dtype = next((key for key in _TYPES if re.sub(r"\d+", "", name) in _TYPES[key].split()), "f8")
            if f"{name}.bin" in zipped.namelist():
                raw = zipped.read(f"{name}.bin")
            else:
                planes = np.frombuffer(zlib.decompress(zipped.read(f"{name}.deflate"), -15), np.uint8)
                raw = planes.reshape(np.dtype(dtype).itemsize, -1).T.tobytes()
            if name == "target" or re.fullmatch(r"column\d+", name):
                dtype = header["target_type"] if name == "target" else f"u{len(raw) // shape[0]}"
            arrays[name] = np.frombuffer(raw, f"<{dtype}").reshape(shape).copy()
    return header, arrays


def close_archive(header, arrays, compression=zipfile.ZIP_STORED, deflated=()):
    """The header's own shapes, if it has any, are kept. `deflated` has the compressed bytes of some of the arrays."""
    shapes = {name: list(array.shape) for name, array in arrays.items()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
        zipped.writestr(zipfile.ZipInfo("header.json"), json.dumps({"shapes": shapes} | header), compression)
        for name, array in arrays.items():
            if name in deflated:
                zipped.writestr(zipfile.ZipInfo(f"{name}.deflate"), deflated[name])
            else:
                zipped.writestr(zipfile.ZipInfo(f"{name}.bin"), array.tobytes())
        zipped.comment = b"boostcore sha256 " + bytes(64)
    return reseal(buffer.getvalue())


def reseal(content):
    return content[:-64] + hashlib.sha256(content[:-64]).hexdigest().encode()


def spoil_archive(content, rng):
    (header, arrays), way = open_archive(content), rng.randrange(20)
    for _ in range(rng.choice([1, 1, 2, 3]) if way > 3 else 0):
        name = rng.choice(list(arrays))
        if way < 11:
            header = spoil_document(header, rng)
        elif way == 11:
            arrays[rng.choice([*arrays, "calibration", "weights", "offsets", "queries", "column1"])] = arrays.pop(name)
        else:
            arrays[name] = spoil_array(arrays[name], rng)
    if way == 3:
        header["shapes"] = spoil_document({name: list(array.shape) for name, array in arrays.items()}, rng)
    content = close_archive(header, arrays, zipfile.ZIP_DEFLATED if rng.random() < 0.005 else zipfile.ZIP_STORED)
    return reseal(_spoil_zip(content, rng)) if way < 3 else content


def _spoil_zip(content, rng):
    """Aim at the fields of a member's header, of its entry in the directory, or of the directory's end."""
    records = [found.start() for found in re.finditer(rb"PK(\x01\x02|\x03\x04|\x05\x06)", content)]
    start = rng.choice([rng.choice(records), records[-1]])
    stop = min(start + 46, len(content) - 81)
    return content[:start] + spoil_bytes(content[start:stop], rng) + content[stop:]


# Other libraries' files.


def spoil_lightgbm(content, rng):
    for _ in range(rng.choice([1, 1, 2, 3])):
        lines, way = content.split(b"\n"), rng.randrange(10)
        place, other = rng.randrange(len(lines)), rng.choice(lines)
        key, _, value = lines[place].partition(b"=")
        if way == 0:
            lines[place] = spoil_bytes(lines[place], rng)
        elif way == 1:
            lines[place] = rng.choice([b"", other, key + b"=", key + b"=" + other.partition(b"=")[2]])
        elif way == 2:
            lines[place] = key + b"=" + b" ".join(rng.sample(value.split(), len(value.split())))
        elif numbers := list(re.finditer(rb"-?\d[\d.eE+-]*", lines[place])):
            number, line = rng.choice(numbers), lines[place]
            text = rng.choice([rng.choice(ODD_TEXTS), rng.choice(numbers)[0], b"%d" % rng.randrange(-6, 12)])
            lines[place] = line[: number.start()] + text + line[number.end() :]
        content = b"\n".join(lines)
    if rng.random() < 0.1:
        lists = spoil_document({"lists": [["w", "x", "y", "z"], [5, 7, 9]]}, rng).get("lists")
        content = content.partition(b"pandas_categorical:")[0] + b"pandas_categorical:" + json.dumps(lists).encode()
    return content


def spoil_json(content, rng):
    if rng.random() < 0.1:
        return spoil_bytes(content, rng)
    return json.dumps(_spoil_booster(json.loads(content), rng)).encode()


def spoil_ubjson(content, rng):
    if rng.random() < 0.4:
        return spoil_bytes(content, rng)
    return _as_ubjson(_spoil_booster(json.loads(json.dumps(read_ubjson(content), default=np.ndarray.tolist)), rng), rng)


def _spoil_booster(document, rng):
    if rng.random() < 0.1:  # An estimator's settings are a document within a string.
        settings = spoil_document({"classes_": ["p", "q", "r"], "missing": 0.5}, rng)
        document["learner"]["attributes"] |= {"scikit_learn": json.dumps(settings), "best_iteration": "0"}
        return document
    for _ in range(rng.choice([1, 1, 2, 3])):
        document = spoil_document(document, rng) if document else document
    return document


def _as_ubjson(value, rng, depth=0):
    def length(sized):
        return b"L" + struct.pack(">q", len(sized))

    def text(words):
        return length(encoded := words.encode(errors="surrogatepass")) + encoded

    if depth > 40:
        return b"Z"
    if isinstance(value, dict):
        return b"{" + b"".join(text(key) + _as_ubjson(each, rng, depth + 1) for key, each in value.items()) + b"}"
    if isinstance(value, list):
        if value and all(type(each) is int and abs(each) < 2**31 for each in value):
            marker, dtype = rng.choices([(b"l", ">i4"), (b"L", ">i8"), (b"U", "u1"), (b"D", ">f8")], [99, 99, 1, 1])[0]
            return b"[$" + marker + b"#" + length(value) + np.array(value).astype(dtype).tobytes()
        if value and all(type(each) is float for each in value):
            return b"[$d#" + length(value) + np.array(value).astype(">f4").tobytes()
        return b"[#" + length(value) + b"".join(_as_ubjson(each, rng, depth + 1) for each in value)
    if isinstance(value, str):
        return b"S" + text(value)
    if value is None or isinstance(value, bool):
        return {None: b"Z", True: b"T", False: b"F"}[value]
    return b"D" + struct.pack(">d", value) if isinstance(value, float) else b"L" + (value % 2**64).to_bytes(8, "big")
