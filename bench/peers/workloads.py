"""Benchmark workloads and their data (numpy only).

Usage: python workloads.py make-data DIR

Every model is float32 with ReLU, Glorot-uniform kernels and zero biases. The
loss is the mean over one worker's batch and the optimizer is Adagrad.
"""

from __future__ import annotations

import argparse
import gzip
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SEED = 1
INITIAL_ACCUMULATOR = 0.1

CTR_NUMERIC = 13  # Fed as log1p(value) to both the wide and the deep part.
CTR_CATEGORICAL = 26
CTR_BUCKETS = 100_000
CTR_EMBEDDING = 16
CTR_EMBEDDING_STDDEV = 0.01  # Wide weights start at zero.
CTR_TEST_ROWS = 50_000

CNN_FILTERS = (32, 64)  # Each is 3x3 with `same` padding and ReLU, then a 2x2 max pool.


@dataclass(frozen=True)
class Workload:
    name: str
    metric: str  # "mse", "accuracy" or "auc"; it also decides the loss.
    layers: tuple[int, ...]  # Input width, hidden widths, output width.
    batch: int
    learning_rate: float
    train_rows: int

    def steps(self, epochs: int) -> int:
        """Batches in `epochs` passes over the data, summed over workers."""
        return epochs * self.train_rows // self.batch


_CTR_INPUT = CTR_NUMERIC + CTR_CATEGORICAL * CTR_EMBEDDING
WORKLOADS = {
    w.name: w
    for w in (
        Workload("small", "mse", (9, 10, 10, 1), 128, 0.05, 100_000),
        Workload("mlp", "accuracy", (784, 256, 128, 10), 128, 0.05, 60_000),
        Workload("large", "accuracy", (784, 2048, 2048, 10), 256, 0.01, 60_000),
        Workload("ctr", "auc", (_CTR_INPUT, 256, 128, 1), 512, 0.05, 500_000),
        Workload("cnn", "accuracy", (7 * 7 * CNN_FILTERS[-1], 128, 10), 128, 0.05, 60_000),
    )
}


def load_dense(name: str, data: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Features and labels of any workload but `ctr`; pixels stay uint8."""
    if name == "small":
        table = np.loadtxt(data / f"small_{split}.csv", np.float32, delimiter=",", skiprows=1)
        return table[:, 1:].copy(), table[:, 0].copy()
    prefix = "train" if split == "train" else "t10k"
    images = gzip.decompress((FASHION_MNIST / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION_MNIST / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784).copy(),
        np.frombuffer(labels, np.uint8, offset=8).astype(np.int64),
    )


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Exact area under the ROC curve; ties count one half."""
    _, group, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[group]
    positives = int(np.count_nonzero(labels))
    wins = ranks[labels > 0].sum() - positives * (positives + 1) / 2
    return float(wins / (positives * (len(labels) - positives)))


def test_metric(workload: Workload, data: Path, outputs: np.ndarray) -> float:
    """Scores the model's outputs (logits) for the test rows, in file order."""
    if workload.metric == "auc":
        return auc(np.load(data / "ctr_test.npz")["labels"], outputs[:, 0])
    _, labels = load_dense(workload.name, data, "test")
    if workload.metric == "mse":
        return float(np.mean((outputs[:, 0] - labels) ** 2))
    return float(np.mean(outputs.argmax(axis=1) == labels))


def make_small(data: Path) -> None:
    rng = np.random.default_rng(SEED)
    weights = rng.normal(0, 1 / 3, 9)
    header = ",".join(["label"] + [f"x{i}" for i in range(1, 10)])
    for split, rows in (("train", WORKLOADS["small"].train_rows), ("test", 10_000)):
        x = rng.normal(size=(rows, 9))
        y = x @ weights + 0.5 * np.abs(x[:, 0]) + rng.normal(0, 0.1, rows)
        table = np.column_stack([y, x])
        np.savetxt(data / f"small_{split}.csv", table, "%.6f", ",", header=header, comments="")


def make_ctr(data: Path, train_rows: int = WORKLOADS["ctr"].train_rows) -> dict[str, float]:
    """Writes the click log as CSV and, already hashed with CRC-32, as .npz."""
    rng = np.random.default_rng(SEED)
    rows = train_rows + CTR_TEST_ROWS

    counts = rng.lognormal(1.0, 1.0, (rows, CTR_NUMERIC)).astype(np.int64)
    numeric = np.log1p(counts).astype(np.float32)
    numeric_logit = (numeric - numeric.mean(axis=0)) @ rng.normal(0, 0.2, CTR_NUMERIC)

    logit = numeric_logit.copy()
    tokens = np.empty((rows, CTR_CATEGORICAL), "S8")
    buckets = np.empty((rows, CTR_CATEGORICAL), np.int32)
    for column, size in enumerate(np.geomspace(10, 1_000_000, CTR_CATEGORICAL).astype(int)):
        zipf = np.arange(1, size + 1) ** -1.1
        seen, ids = np.unique(rng.choice(size, rows, p=zipf / zipf.sum()), return_inverse=True)
        names = [b"%08x" % n for n in rng.choice(2**32, len(seen), replace=False)]
        tokens[:, column] = np.array(names)[ids]
        buckets[:, column] = np.array([zlib.crc32(n) % CTR_BUCKETS for n in names])[ids]
        logit += rng.normal(0, 0.3, len(seen))[ids]
    logit -= logit.mean() + 1.5
    labels = (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(np.int64)

    header = ["label"]
    header += [f"I{i + 1}" for i in range(CTR_NUMERIC)]
    header += [f"C{i + 1}" for i in range(CTR_CATEGORICAL)]
    line = b",".join([b"%d"] * (1 + CTR_NUMERIC) + [b"%s"] * CTR_CATEGORICAL) + b"\n"
    test = slice(train_rows, rows)
    for split, part in (("train", slice(0, train_rows)), ("test", test)):
        with open(data / f"ctr_{split}.csv", "wb") as out:
            out.write(",".join(header).encode() + b"\n")
            for label, ints, strings in zip(labels[part], counts[part], tokens[part]):
                out.write(line % (label, *ints.tolist(), *strings.tolist()))
        np.savez(
            data / f"ctr_{split}.npz",
            labels=labels[part].astype(np.float32),
            numeric=numeric[part],
            buckets=buckets[part],
        )
    return {
        "ctr_click_rate": float(labels.mean()),
        "ctr_auc_planted_model": auc(labels[test], logit[test]),
        "ctr_auc_numeric_only": auc(labels[test], numeric_logit[test]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["make-data"])
    parser.add_argument("directory", type=Path)
    data = parser.parse_args().directory
    data.mkdir(parents=True, exist_ok=True)
    make_small(data)
    print(json.dumps(make_ctr(data)))


if __name__ == "__main__":
    main()
