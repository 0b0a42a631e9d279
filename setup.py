"""Builds every Cython module, and those with hot loops once more for each wider instruction set.

Under BOOSTCORE_CHECKED, which `.ci/checked` sets, it builds each module once, with bounds checks and sanitizers.
"""

import os
import shutil
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Fused multiply-adds would round differently from one instruction set to the next. The two -fno flags change no
# value: they let the compiler vectorise a choice between two floats.
FLAGS = [
    "-O3",
    "-g0",
    "-falign-loops=32",
    "-ffp-contract=off",
    "-fno-trapping-math",
    "-fno-math-errno",
    "-Wno-unused-function",
]
AVX2 = ["-mavx2", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
# By the platform that is built for, which in a cross build is not this machine's.
INSTRUCTION_SETS = {"avx2": AVX2, "avx512": AVX512} if sysconfig.get_platform().endswith("x86_64") else {}

SANITIZERS = {
    # Python compiles with -fwrapv, which would hide signed overflow. AddressSanitizer covers the two that are left out.
    "memory": [
        "-fsanitize=address,undefined,float-cast-overflow",
        "-fno-sanitize=object-size,pointer-overflow",
        "-fsanitize-recover=address",
        "-fno-wrapv",
    ],
    "threads": ["-fsanitize=thread"],
}
CHECKED = os.environ.get("BOOSTCORE_CHECKED")
LINK_FLAGS = SANITIZERS[CHECKED] if CHECKED else []
if CHECKED:
    # One build, in the widest instructions that this machine has, so that the intrinsics are checked too.
    FLAGS += ["-O1", "-g1", "-march=native", "-fno-omit-frame-pointer", *SANITIZERS[CHECKED]]
    INSTRUCTION_SETS = {}

# Cython's memoryview support, compiled once rather than into every module.
SHARED_UTILITY = "boostcore.runtime._cython"
WITHOUT_HOT_LOOPS = {
    SHARED_UTILITY,
    "boostcore.kernels.flat",
    "boostcore.kernels.scanning",
    "boostcore.kernels.summing",
    "boostcore.trees.core.feature_sampler",
    "boostcore.runtime.cpu",
    "boostcore.runtime.pool",
    "boostcore.runtime.spill",
    "boostcore.trees.leafwise.distributed_splitter",
    "boostcore.trees.core.best_first",
    "boostcore.trees.histogram.probes",
}

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": bool(CHECKED),
    "wraparound": False,
    "initializedcheck": bool(CHECKED),
    "show_performance_hints": not CHECKED,
    "cdivision": True,
    "auto_pickle": False,
}
INCLUDES = ["boostcore/runtime", np.get_include()]
HEADERS = [str(header) for header in Path("boostcore/runtime").glob("*.h")]


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [str(source)],
        include_dirs=INCLUDES,
        depends=HEADERS,
        extra_compile_args=FLAGS + flags,
        extra_link_args=LINK_FLAGS,
    )


def tuned_build(baseline: Extension, instruction_set: str) -> Extension:
    """The same C under other flags, in the folder where `boostcore.runtime.dispatch` looks for it."""
    package, _, module = baseline.name.rpartition(".")
    # A copy, because an object file is named after its source.
    source = Path("build", instruction_set, f"{baseline.name}.c")
    source.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(baseline.sources[0], source)
    return extension(f"{package}._{instruction_set}.{module}", source, INSTRUCTION_SETS[instruction_set])


class ParallelBuild(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def copy_extensions_to_source(self) -> None:
        for built in self.extensions:
            Path(*built.name.split(".")).parent.mkdir(exist_ok=True)
        super().copy_extensions_to_source()


modules = [extension(".".join(pyx.with_suffix("").parts), pyx, []) for pyx in sorted(Path("boostcore").rglob("*.pyx"))]
baselines = cythonize(
    [*modules, extension(SHARED_UTILITY, Path("boostcore/runtime/_cython.c"), [])],
    build_dir="build/cython",
    compiler_directives=DIRECTIVES,
    shared_utility_qualified_name=SHARED_UTILITY,
)
tuned = [
    tuned_build(each, name) for each in baselines if each.name not in WITHOUT_HOT_LOOPS for name in INSTRUCTION_SETS
]
setup(ext_modules=baselines + tuned, cmdclass={"build_ext": ParallelBuild})
