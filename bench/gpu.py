"""Troupe on a GPU beside PyTorch eager, on generated data.

Usage: gpu.py make-data DIR | gpu.py run DIR TROUPE

One PyTorch peer keeps its variables and optimizer on the CPU, as a ps does; the other is wholly on
the GPU. Both have their input in memory, hashed beforehand, and use float32 without TF32.
"""

from __future__ import annotations

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import jobs
import workloads as wl

SECONDS = 2.0
ROUNDS = 3
CTR_ROWS = 130_000  # Past the size that Troupe holds in memory, so it parses on every pass.


def make_data(data: Path) -> None:
    rng = np.random.default_rng(wl.SEED)
    labels = rng.integers(0, 10, 10_000, np.uint8)
    patterns = rng.integers(0, 2, (10, 28, 28), np.uint8)
    noise = rng.integers(0, 2, (len(labels), 28, 28), np.uint8)
    np.save(data / "images.npy", (patterns[labels] * 32 + noise * 192).astype(np.float32) / 255)
    np.save(data / "labels.npy", labels)
    wl.make_ctr(data, CTR_ROWS)
    for unused in data.glob("ctr_test.*"):
        unused.unlink()


def torch_step(name: str, data: Path, home: str) -> Callable[[], None]:
    """One training step, with the variables and their optimizer on the device `home`."""
    import torch

    workload = wl.WORKLOADS[name]
    is_remote = home == "cpu"
    if name == "ctr":
        arrays = np.load(data / "ctr_train.npz")
        columns = [arrays["numeric"], arrays["labels"], arrays["buckets"].astype(np.int64)]
    else:
        images = np.load(data / "images.npy").reshape(-1, 784)
        columns = [images, np.load(data / "labels.npy").astype(np.int64)]
    inputs = [torch.from_numpy(column).to(home) for column in columns]

    dense = []
    for fan_in, fan_out in itertools.pairwise(workload.layers):
        dense += [torch.nn.init.xavier_uniform_(torch.empty(fan_out, fan_in)), torch.zeros(fan_out)]
    if name == "ctr":
        dense.append(torch.zeros(wl.CTR_NUMERIC, 1))
    masters = [value.pin_memory() if is_remote else value.cuda() for value in dense]
    copies = [value.cuda().requires_grad_() for value in masters]
    for master in masters if is_remote else []:
        master.grad = torch.empty_like(master).pin_memory()
    rate, start = workload.learning_rate, wl.INITIAL_ACCUMULATOR
    how = {"fused": True} if is_remote else {"foreach": True}
    optimizer = torch.optim.Adagrad(masters, rate, initial_accumulator_value=start, **how)
    table_rows = wl.CTR_CATEGORICAL * wl.CTR_BUCKETS if name == "ctr" else 1
    table = torch.randn(table_rows, wl.CTR_EMBEDDING + 1, device=home) * wl.CTR_EMBEDDING_STDDEV
    sums = torch.full_like(table, start)
    offsets = torch.arange(wl.CTR_CATEGORICAL, device=home) * wl.CTR_BUCKETS
    firsts = itertools.cycle(range(0, len(inputs[0]) - workload.batch, workload.batch))

    def step() -> None:
        first = next(firsts)
        batch = [column[first : first + workload.batch] for column in inputs]
        x, labels = (column.cuda(non_blocking=True) for column in batch[:2])
        if name == "ctr":
            ids, uses = torch.unique(batch[2] + offsets, return_inverse=True)
            rows = table[ids].cuda().requires_grad_()
            looked_up = torch.nn.functional.embedding(uses.cuda(), rows)
            wide = looked_up[:, :, -1].sum(1, keepdim=True) + x @ copies[-1]
            x = torch.cat([x, looked_up[:, :, :-1].flatten(1)], 1)
        for layer in range(len(workload.layers) - 1):
            x = torch.nn.functional.linear(x.relu() if layer else x, *copies[2 * layer :][:2])
        if name == "ctr":
            loss = torch.nn.functional.binary_cross_entropy_with_logits((x + wide)[:, 0], labels)
        else:
            loss = torch.nn.functional.cross_entropy(x, labels)
        loss.backward()
        with torch.no_grad():
            if is_remote:
                for master, copy in zip(masters, copies, strict=True):
                    master.grad.copy_(copy.grad, non_blocking=True)
                torch.cuda.synchronize()
            optimizer.step()
            for master, copy in zip(masters, copies, strict=True):
                copy.grad = None
                if is_remote:
                    copy.copy_(master, non_blocking=True)
            if name == "ctr":
                gradient = rows.grad.to(home)
                sums[ids] = total = sums[ids] + gradient**2
                table[ids] -= rate * gradient / total.sqrt()

    return step


def time_torch(step: Callable[[], None], batch: int, threads: int) -> float:
    import torch

    torch.set_num_threads(threads)
    for seconds in (0.3, SECONDS):
        steps, began = 0, time.monotonic()
        while time.monotonic() - began < seconds:
            step()
            steps += 1
        torch.cuda.synchronize()
    return steps * batch / (time.monotonic() - began)


def run(data: Path, troupe: Path) -> None:
    import torch

    cores = torch.get_num_threads()
    print(
        json.dumps(
            {"card": torch.cuda.get_device_name(), "torch": torch.__version__, "cores": cores}
        )
    )
    for name in ("mlp", "large", "ctr"):
        job, batch = jobs.job_for(name, data), wl.WORKLOADS[name].batch
        job["data"].pop("eval")
        if name != "ctr":
            job["data"]["train"] = {key: str(data / f"{key}.npy") for key in ("images", "labels")}
        on_cpu, on_gpu = torch_step(name, data, "cpu"), torch_step(name, data, "cuda")
        threads = max(
            (max(cores // 4, 1), cores), key=lambda count: time_torch(on_cpu, batch, count)
        )
        rates: dict[str, list[float]] = {}
        for _ in range(ROUNDS):
            for label, flags in (("troupe", []), ("troupe_2_trainers", ["--workers=2"])):
                timed = jobs.time_troupe(troupe, job, ["--devices=gpu:0", *flags], SECONDS)
                rates.setdefault(label, []).append(timed["examples_per_second"])
            rates.setdefault("torch_cpu_variables", []).append(time_torch(on_cpu, batch, threads))
            rates.setdefault("torch_all_on_gpu", []).append(time_torch(on_gpu, batch, threads))
        medians = {label: round(statistics.median(values)) for label, values in rates.items()}
        ratio = round(medians["troupe"] / medians["torch_cpu_variables"], 2)
        print(json.dumps({"workload": name, **medians, "ratio": ratio}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "make-data":
        make_data(Path(sys.argv[2]))
    else:
        run(Path(sys.argv[2]).resolve(), Path(sys.argv[3]))
