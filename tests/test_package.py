"""The package's layers, and what importing it loads."""

import graphlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"runtime", "losses", "schema", "archive", "atomic", "phrases", "hints", "validators", "limits", "extras"},
    {"data", "model"},
    {"trees", "linear"},
    {"ensembles"},
    {"estimators"},
    {"kernels", "interop", "plot", "dask", "cli"},
]


def imports_by_part():
    """What each top-level part of the package imports or cimports from the others."""
    imports = {}
    for path in (ROOT / "boostcore").rglob("*"):
        part = path.relative_to(ROOT / "boostcore").parts[0].removesuffix(".py")
        if path.suffix in (".py", ".pyx", ".pxd") and part != "__init__":
            found = re.findall(r"^\s*(?:from|c?import) boostcore(?:\.| import )(\w+)", path.read_text(), re.MULTILINE)
            imports.setdefault(part, set()).update(set(found) - {part})
    return imports


def run_python(*arguments, cwd=ROOT):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_no_part_imports_from_above_or_in_a_cycle():
    imports = imports_by_part()
    assert imports.pop("reference") == set()
    level = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    assert imports["estimators"] >= {"ensembles", "model"}
    assert [(part, used) for part in imports for used in imports[part] if level[used] > level[part]] == []
    graphlib.TopologicalSorter(imports).prepare()


def test_the_backend_on_arrays_loads_no_heavy_library(tmp_path):
    program = """
import sys, numpy, boostcore
X = numpy.eye(9)
boostcore.train(boostcore.Dataset(X, X[0]), loss="log_loss").save(sys.argv[1])
boostcore.load(sys.argv[1]).predict(X)
print(sorted({"sklearn", "scipy", "pandas", "narwhals", "tqdm"} & set(sys.modules)))
"""
    assert run_python("-c", program, str(tmp_path / "model")).stdout == "[]\n"


def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    shutil.copytree(ROOT / "boostcore", tmp_path / "boostcore", ignore=shutil.ignore_patterns("*.so"))
    assert "run: pip install -e ." in run_python("-c", "import boostcore", cwd=tmp_path).stderr
