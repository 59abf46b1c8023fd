"""`python -m benchmarks [NAME...]` prints every figure beside its peer. Give it an otherwise idle machine."""

import sys
from importlib import import_module
from pathlib import Path

TOOLS = {"__init__", "__main__", "hosts", "measure", "processes"}
LONG = {
    "accuracy",
    "commands",
    "hollywood2",
    "kmeans",
    "many_clips",
    "many_hosts",
    "many_hours",
    "many_predictions",
    "many_workers",
    "ntu",
    "suggestions",
    "people",
    "rats",
    "repetitions",
    "totals",
}
"""These take many minutes each, and run only by name or with `all`."""


def main(names: list[str]) -> None:
    known = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - TOOLS)
    names = known if names == ["all"] else names or [name for name in known if name not in LONG]
    if not set(names) <= set(known):
        sys.exit(f"Choose from: all, {', '.join(known)}")
    print("| What | hardist | Peer or baseline | Ratio |\n|---|---|---|---|")
    for name in names:
        for row in import_module(f"benchmarks.{name}").measure():
            ratio = "" if row.ratio is None else f"{row.ratio:.3g}"
            print(f"| {row.what} | {row.ours} | {row.baseline} | {ratio} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
