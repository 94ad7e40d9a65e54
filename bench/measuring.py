"""What the parts of the benchmark share."""

from __future__ import annotations

import contextlib
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import jobs
from jobs import Json

ROOT = Path(__file__).resolve().parents[1]
BIN = ROOT / "build/release/bin"
TROUPE = BIN / "troupe"
DATA = ROOT / "build/bench-data"
CLUSTER = ["--workers=2", "--ps=1", "--processes"]
ROUNDS = 3
SECONDS = 3


def output(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def result(*command: object) -> Json:
    return dict(json.loads(output(*command)))


def peer(script: str, *arguments: object) -> Json:
    python = (
        ROOT / ".venv" / ("torch" if script.startswith("torch") else "tensorflow") / "bin/python"
    )
    return result(python, ROOT / "bench/peers" / script, *arguments)


@contextlib.contextmanager
def written(job: Json) -> Iterator[Path]:
    """The job's file, in a folder that lasts as long."""
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        yield Path(jobs.write_job(job, Path(folder)))


def timed(job: Json, *flags: str) -> Json:
    return jobs.time_troupe(TROUPE, job, ["--devices=cpu", *flags], SECONDS)


def limit(job: Json) -> Json:
    with written(job) as path:
        return result(BIN / "bench_products", path, 1.5)


def alternate(runs: Mapping[str, Callable[[], Json]]) -> Json:
    """Runs each in turn, round after round, and returns the median of each number."""
    rounds = [{name: run() for name, run in runs.items()} for _ in range(ROUNDS)]
    return {
        name: {
            key: statistics.median(each[name][key] for each in rounds)
            for key, value in first.items()
            if isinstance(value, int | float)
        }
        for name, first in rounds[0].items()
    }


def figure(value: float) -> str:
    """Three significant digits, with k or M."""
    for scale, unit in ((1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * scale:
            return f"{value / scale:.3g}{unit}"
    return f"{value:.3g}"


def verdict(value: float, target: float, form: str = "{:.2f}x", *, at_most: bool = False) -> str:
    is_met = value <= target if at_most else value >= target
    return f"{form.format(value)} ({'meets' if is_met else '**misses**'} {form.format(target)})"


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    """`header` has the column names, with | between them."""
    lines = [header, " | ".join(["---"] * (header.count("|") + 1))]
    lines += [" | ".join(map(str, row)) for row in rows]
    return "\n".join(f"| {line} |" for line in lines)
