"""Shapes that nothing was tuned to, and every command on a small and a large input."""

from __future__ import annotations

import functools
import os
import subprocess
import time
from pathlib import Path

import numpy as np

import jobs
from jobs import Json
from measuring import (
    BIN,
    DATA,
    TROUPE,
    alternate,
    figure,
    limit,
    peer,
    table,
    timed,
    verdict,
    written,
)

TABLE_ROWS, TABLE_WIDTH = 4_000_000, 128  # With Adagrad's slots, 4.1 GB.


def command(*words: object) -> Json:
    # A child of this process would count its memory too.
    timer = ["/usr/bin/time", "--format=%M", *map(str, words)]
    began = time.monotonic()
    done = subprocess.run(timer, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return {"seconds": time.monotonic() - began, "mib": int(done.stderr.split()[-1]) // 1024}


def write_table(name: str, header: list[str], rows: np.ndarray, form: str) -> Json:
    path = DATA / name
    if not path.exists():
        np.savetxt(path, rows, form, ",", header=",".join(header), comments="")
    return {"train": str(path), "eval": str(path), "label": header[0]}


def shapes() -> Json:
    mlp = jobs.job_for("mlp", DATA)
    values = np.random.default_rng(1).normal(size=(20_000, 501))
    columns = write_table("columns.csv", [f"c{i}" for i in range(501)], values, "%.4f")
    variants: dict[str, tuple[Json, list[str]]] = {
        "Widths 333, 77, 19 and batch 101": (
            {"model": {"hidden_units": [333, 77, 19]}, "train": {"batch_size": 101}},
            [],
        ),
        "Batch 1": ({"train": {"batch_size": 1}}, []),
        "Batch 4,096": ({"train": {"batch_size": 4096}}, []),
        "500 columns, parsed from 75 MB in each epoch": ({"data": columns}, []),
        "200 variables": ({"model": {"hidden_units": [64] * 99}}, []),
        "16 workers on 4 ps, as processes": ({}, ["--workers=16", "--ps=4", "--processes"]),
    }
    return {
        label: {"rate": timed({**mlp, **change}, *flags), "limit": limit({**mlp, **change})}
        for label, (change, flags) in variants.items()
    }


def commands(job: Json) -> Json:
    with written(job) as path:
        folder, data = path.parent, job["data"]["train"]
        warm = ["--model-dir", folder / "warm", f"--set=warm_start.from={folder}/model"]
        quiet = ["--set=data.eval="]
        return {
            "train": command(TROUPE, "train", path, *quiet),
            "eval": command(TROUPE, "eval", path, "--data", data),
            "predict": command(TROUPE, "predict", path, "--data", data),
            "export": command(TROUPE, "export", path, "--output", folder / "export"),
            "inspect": command(TROUPE, "inspect", path),
            "warm start, a step, save": command(
                TROUPE, "train", path, *warm, *quiet, "--set=train.max_steps=1"
            ),
            "restore, a step, save": command(
                TROUPE, "train", path, *warm, *quiet, "--set=train.max_steps=2"
            ),
            "bytes": sum(file.stat().st_size for file in folder.glob("model/checkpoint-*/*")),
        }


def click_log(name: str, rows: int) -> Json:
    """`ctr` for one epoch on its first rows, or on several copies of them."""
    header, *lines = (DATA / "ctr_train.csv").read_text().splitlines(keepends=True)
    with open(DATA / name, "w") as file:
        file.write(header)
        for first in range(0, rows, len(lines)):
            file.writelines(lines[: rows - first])
    job = jobs.job_for("ctr", DATA)
    job["data"]["train"] = str(DATA / name)
    job["train"]["epochs"] = 1
    try:
        return commands(job)
    finally:
        (DATA / name).unlink()


def disk_seconds(size: int) -> float:
    began, path = time.monotonic(), DATA / "disk"
    with open(path, "wb") as file:
        file.writelines([os.urandom(1 << 22)] * (size >> 22))
        os.fsync(file.fileno())
    seconds = time.monotonic() - began
    path.unlink()
    return seconds


def scoring(name: str) -> Json:
    with written(jobs.job_for(name, DATA)) as path:
        command(TROUPE, "train", path, "--set=train.epochs=1")
        test = jobs.job_for(name, DATA)["data"]["eval"]
        data = test if isinstance(test, str) else test["images"]
        return alternate(
            {
                "eval": lambda: command(TROUPE, "eval", path),
                "predict": lambda: command(TROUPE, "predict", path, "--data", data),
                "tensorflow": functools.partial(peer, "tf_scoring.py", name, DATA),
            }
        )


def measure() -> Json:
    ids = np.arange(TABLE_ROWS)
    large_table = {
        "data": write_table("ids.csv", ["label", "id"], np.column_stack([ids % 2, ids]), "%d"),
        "features": [
            {"type": "identity", "column": "id", "buckets": TABLE_ROWS, "embedding": TABLE_WIDTH}
        ],
        "model": {"hidden_units": [8], "head": {"classes": 2}},
        "train": {"batch_size": 4096, "epochs": 1},
    }
    inputs = {
        f"`ctr`, {rows:,} rows": click_log("clicks.csv", rows) for rows in (100, 500_000, 5_000_000)
    }
    inputs["4 GB table"] = commands(large_table)
    with written({}) as path:
        library = command(BIN / "example_two_devices", Path(path).parent / "model")
    return {
        "shapes": shapes(),
        "commands": inputs,
        "disk_seconds": disk_seconds(inputs["4 GB table"]["bytes"]),
        "library": library,
        "scoring": {name: scoring(name) for name in ("small", "mlp", "ctr", "cnn")},
    }


def render(results: Json) -> dict[str, str]:
    def shape(label: str, run: Json) -> list[str]:
        ours, most = (run[key]["examples_per_second"] for key in ("rate", "limit"))
        return [label, figure(ours), f"{ours / most:.0%}"]

    def score(runs: Json, kind: str) -> str:
        ours, theirs = runs[kind]["seconds"], runs["tensorflow"][kind]
        return f"{ours:.3f} s against {theirs:.3f} s: {verdict(theirs / ours, 2, '{:.1f}x')}"

    inputs = results["commands"]
    kinds = [kind for kind in inputs["4 GB table"] if kind != "bytes"]
    return {
        "shapes": table(
            "Change to `mlp` | Examples/s | Of the limit",
            (shape(*item) for item in results["shapes"].items()),
        ),
        "commands": table(
            " | ".join(["Command", *inputs]),
            (
                [
                    kind,
                    *(
                        "{seconds:.2f} s, {mib} MiB".format(**runs[kind])
                        for runs in inputs.values()
                    ),
                ]
                for kind in kinds
            ),
        ),
        "table_bytes": f"{inputs['4 GB table']['bytes'] / 1e9:.1f} GB",
        "disk_seconds": f"{results['disk_seconds']:.2f} s",
        "library_seconds": f"{results['library']['seconds']:.2f} s",
        "scoring": table(
            "Workload | `eval` | `predict`",
            (
                [f"`{name}`", score(runs, "eval"), score(runs, "predict")]
                for name, runs in results["scoring"].items()
            ),
        ),
    }
