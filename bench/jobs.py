"""The peers' workloads as Troupe jobs, and one timed run of Troupe."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import launcher
import workloads as wl

Json = dict[str, Any]


def fashion_mnist(prefix: str) -> Json:
    return {
        "images": str(wl.FASHION_MNIST / f"{prefix}-images-idx3-ubyte.gz"),
        "labels": str(wl.FASHION_MNIST / f"{prefix}-labels-idx1-ubyte.gz"),
    }


def job_for(name: str, data: Path) -> Json:
    workload = wl.WORKLOADS[name]
    hidden = list(workload.layers[1:-1])
    job: Json = {
        "data": {"train": fashion_mnist("train"), "eval": fashion_mnist("t10k")},
        "model": {"hidden_units": hidden},
        "optimizer": {"type": "adagrad", "learning_rate": workload.learning_rate},
        "train": {"batch_size": workload.batch},
    }
    if name in ("small", "ctr"):
        files = {"train": data / f"{name}_train.csv", "eval": data / f"{name}_test.csv"}
        job["data"] = {"label": "label", **{key: str(path) for key, path in files.items()}}
    if name == "small":
        columns = [f"x{i}" for i in range(1, 10)]
        job["features"] = [{"type": "numeric", "column": columns, "normalize": "none"}]
        job["model"]["head"] = {"type": "regressor", "normalize": "none"}
    if name == "ctr":
        numeric = {"type": "numeric", "normalize": "log1p", "wide": True}
        hashed = {"type": "hashed", "buckets": wl.CTR_BUCKETS, "wide": True}
        embedded = {"embedding": wl.CTR_EMBEDDING, "init_stddev": wl.CTR_EMBEDDING_STDDEV}
        job["features"] = [
            {**numeric, "column": [f"I{i + 1}" for i in range(wl.CTR_NUMERIC)]},
            {**hashed, **embedded, "column": [f"C{i + 1}" for i in range(wl.CTR_CATEGORICAL)]},
        ]
        job["model"]["head"] = {"type": "classifier", "classes": 2}
    if name == "cnn":
        layers: list[Json] = []
        for filters in wl.CNN_FILTERS:
            conv = {"type": "conv2d", "filters": filters, "padding": "same", "activation": "relu"}
            layers += [conv, {"type": "max_pool"}]
        layers += [{"type": "dense", "units": units, "activation": "relu"} for units in hidden]
        job["model"] = {"layers": layers}
    return job


def write_job(job: Json, folder: Path) -> str:
    path = folder / "job.json"
    path.write_text(json.dumps({**job, "model_dir": "model"}))
    return str(path)


def read_status(folder: Path) -> Json:
    path = folder / "model" / "status.json"
    return json.loads(path.read_text()) if path.exists() else {"training_seconds": 0}


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def time_troupe(troupe: Path, job: Json, flags: Sequence[str], seconds: float) -> Json:
    """Times a window after a warm-up, as the peers' launcher does."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as log:
        folder = Path(directory)
        command = [str(troupe), "train", write_job(job, folder), *flags]
        launched = time.time()
        process = subprocess.Popen([*command, "--set=train.epochs=1000000"], stderr=log)

        def status_after(training_seconds: float) -> Json:
            while (status := read_status(folder))["training_seconds"] < training_seconds:
                time.sleep(0.1)
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"{command} failed:\n{log.read()}")
            return status

        try:
            status_after(0.01)
            start = status_after(1.5)
            end = status_after(start["training_seconds"] + seconds - 0.5)
            pids = [process.pid, *children_of(process.pid)]
            memory = sum(launcher.peak_rss_mib(pid) for pid in pids)
        finally:
            process.terminate()
            process.wait()
    window = end["training_seconds"] - start["training_seconds"]
    return {
        "examples_per_second": round((end["examples"] - start["examples"]) / window),
        "first_step_seconds": round(end["first_step_time"] - launched, 3),
        "peak_rss_mib": round(memory),
    }


def score_troupe(troupe: Path, job: Json, flags: Sequence[str], epochs: int) -> Json:
    with tempfile.TemporaryDirectory() as directory:
        command = [str(troupe), "train", write_job(job, Path(directory)), *flags, "--json"]
        done = subprocess.run(
            [*command, f"--set=train.epochs={epochs}"], capture_output=True, check=True
        )
    return dict(json.loads(done.stdout)["eval"])
