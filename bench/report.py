"""Measures the parts that its arguments name, or all, and fills in bench/performance.md.in."""

from __future__ import annotations

import json
import os
import re
import string
import sys
from pathlib import Path

import breadth
import links
import resilience
import training
from measuring import DATA, ROOT, output

PARTS = {part.__name__: part for part in (training, links, resilience, breadth)}


def hardware() -> str:
    about = Path("/proc/cpuinfo").read_text()
    name = re.findall(r"model name\s*: (.*)", about)[0]
    vectors = "AVX-512" if "avx512f" in about else "AVX2" if "avx2" in about else "no AVX2"
    return f"{len(os.sched_getaffinity(0))} cores of {name} with {vectors}"


def version(environment: str, package: str) -> str:
    program = f"from importlib.metadata import version; print(version({package!r}))"
    return output(ROOT / ".venv" / environment / "bin/python", "-c", program).strip()


def main() -> None:
    fields = {
        "hardware": hardware(),
        "tensorflow_version": version("tensorflow", "tensorflow-cpu"),
        "torch_version": version("torch", "torch"),
    }
    for name, part in PARTS.items():
        kept = DATA / f"{name}.json"
        if name in (sys.argv[1:] or PARTS):
            kept.write_text(json.dumps(part.measure(), indent=1))
        if kept.exists():
            tables = part.render(json.loads(kept.read_text()))
            fields |= tables
            if name in (sys.argv[1:] or PARTS):
                print(*tables.values(), sep="\n\n", end="\n\n", flush=True)
    if not all((DATA / f"{name}.json").exists() for name in PARTS):
        return
    page = string.Template((ROOT / "bench/performance.md.in").read_text())
    (ROOT / "docs/performance.md").write_text(page.substitute(fields))
    chart = training.chart(json.loads((DATA / "training.json").read_text()))
    (ROOT / "docs/performance.svg").write_text(chart)


if __name__ == "__main__":
    main()
