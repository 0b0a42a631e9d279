"""Times `import boostcore` beyond NumPy's own import, and what the first use of each part adds to it.

Every figure is a median over new processes, which take turns. Usage: python -m bench.importing
"""

import json
import statistics
import subprocess
import sys

N_TURNS, TARGET_MILLISECONDS = 15, 50
HEAVY = ["sklearn", "scipy", "pandas"]
STATEMENTS = [
    "import boostcore",
    "from boostcore import load",
    "from boostcore import Dataset, train",
    "from boostcore import kernels",
    "from boostcore import GradientBoostingRegressor",
]
PROGRAM = """
import sys, time, numpy
started = time.perf_counter()
{statement}
milliseconds = 1000 * (time.perf_counter() - started)
import json
print(json.dumps([milliseconds, [name for name in {heavy} if name in sys.modules]]))
"""


def run_once(statement: str) -> tuple[float, list[str]]:
    """Return the milliseconds that a statement takes once NumPy is loaded, and the heavy libraries that it loads."""
    output = subprocess.check_output([sys.executable, "-c", PROGRAM.format(statement=statement, heavy=HEAVY)])
    milliseconds, loaded = json.loads(output)
    return milliseconds, loaded


def main() -> None:
    turns = [[run_once(statement) for statement in STATEMENTS] for _ in range(N_TURNS)]
    results = [(statistics.median(time for time, _ in runs), runs[0][1]) for runs in zip(*turns, strict=True)]
    print("| statement | beyond NumPy, ms | also loads |\n|---|---|---|")
    for statement, (milliseconds, loaded) in zip(STATEMENTS, results, strict=True):
        print(f"| `{statement}` | {milliseconds:.1f} | {', '.join(loaded)} |")
    milliseconds, loaded = results[0]
    if milliseconds >= TARGET_MILLISECONDS or loaded:
        sys.exit(f"import boostcore must take under {TARGET_MILLISECONDS} ms and load none of {', '.join(HEAVY)}.")


if __name__ == "__main__":
    main()
