"""Recovery, the cost of checkpoints, the pipeline, the simulator and the diagnosis."""

from __future__ import annotations

import functools
import json
import re
import subprocess
import time
from pathlib import Path

import jobs
import launcher
from jobs import Json
from measuring import CLUSTER, DATA, TROUPE, alternate, result, table, timed, verdict, written

TASKS = ("chief", "worker", "ps")


def pause_after_kill(victim: str) -> Json:
    """From the kill, or the restart of a ps or a chief, to the second checkpoint after it."""
    ports = launcher.free_ports(len(TASKS))
    cluster = {role: [f"127.0.0.1:{port}"] for role, port in zip(TASKS, ports)}
    job = {**jobs.job_for("mlp", DATA), "checkpoint": {"every_steps": 50, "keep": 0}}
    job["train"].update(mode="sync", epochs=1000)
    with written(job) as path:

        def start(role: str) -> subprocess.Popen[bytes]:
            environment = {"TF_CONFIG": json.dumps({"cluster": cluster})}
            return subprocess.Popen(
                [TROUPE, "node", path, "--role", role], env=environment, stderr=subprocess.DEVNULL
            )

        def await_checkpoint(step: int) -> None:
            deadline = time.monotonic() + 60
            while not (path.parent / f"model/checkpoint-{step}").exists():
                if time.monotonic() > deadline:
                    raise TimeoutError(f"no step {step} after killing the {victim}")
                time.sleep(0.001)

        tasks = {role: start(role) for role in TASKS}
        try:
            await_checkpoint(200)
            tasks[victim].kill()
            tasks[victim].wait()
            if victim != "worker":
                time.sleep(2)
                tasks[victim] = start(victim)
            began = time.monotonic()
            await_checkpoint(300)
            return {"seconds": time.monotonic() - began}
        finally:
            for task in tasks.values():
                task.kill()
                task.wait()


def diagnosis(job: Json, *flags: str) -> str:
    with written(job) as path:
        log = subprocess.run(
            [TROUPE, "train", path, *flags], capture_output=True, text=True, check=True
        ).stderr
    return str(re.findall("the bottleneck was (.*)", log)[0])


def slow_worker_diagnosis() -> str:
    """One of three trainers runs at a lower priority than the others."""
    with written(jobs.job_for("cnn", DATA)) as path:
        command = [
            str(TROUPE),
            "train",
            str(path),
            "--workers=3",
            "--processes",
            "--set=train.max_steps=600",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as run:
            for line in run.stderr or []:
                if found := re.match(r"started worker 1 .* process (\d+)", line):
                    time.sleep(0.1)
                    threads = [task.name for task in Path(f"/proc/{found[1]}/task").iterdir()]
                    subprocess.run(["renice", "10", *threads], capture_output=True, check=True)
                if found := re.match("the bottleneck was (.*)", line):
                    return found[1]
    raise RuntimeError("there was no diagnosis")


def simulate(name: str, *flags: str) -> Json:
    with written(jobs.job_for(name, DATA)) as path:
        began = time.monotonic()
        rate = result(TROUPE, "simulate", path, "--predict", *flags)["examples_per_sec"]
        return {"examples_per_second": rate, "seconds": time.monotonic() - began}


def measure() -> Json:
    mlp, ctr = jobs.job_for("mlp", DATA), jobs.job_for("ctr", DATA)
    deep = {
        **mlp,
        "model": {"hidden_units": [512] * 8, "device": "auto"},
        "train": {"batch_size": 2048},
    }
    results = alternate(
        {
            **{victim: functools.partial(pause_after_kill, victim) for victim in TASKS},
            "one_segment": lambda: timed(deep, "--threads=1", "--set=model.devices=/cpu:0"),
            "two_segments": lambda: timed(
                deep, "--set=model.devices=[/cpu:0, /cpu:1]", "--set=train.micro_batches=8"
            ),
            "mlp_real": lambda: timed(mlp, *CLUSTER),
            "mlp_predicted": lambda: simulate("mlp", "--one-host"),
            "ctr_real": lambda: timed(ctr, *CLUSTER),
            "ctr_predicted": lambda: simulate("ctr", "--one-host"),
            "ctr_saving": lambda: timed(ctr, *CLUSTER, "--set=checkpoint.every_secs=1"),
        }
    )
    results["thousand"] = simulate("mlp", "--workers=1000", "--ps=50")
    heavy_updates = {
        **mlp,
        "model": {"hidden_units": [2048, 1024]},
        "train": {"batch_size": 2, "max_steps": 200},
    }
    heavy_updates["optimizer"] = {"type": "ftrl", "learning_rate_power": -0.4}
    results["diagnoses"] = {
        "ps": diagnosis(heavy_updates, *CLUSTER),
        "input": diagnosis(
            {**ctr, "model": {"hidden_units": [4]}, "train": {"batch_size": 512, "epochs": 4}},
            "--threads=1",
        ),
        "one worker": slow_worker_diagnosis(),
    }
    return results


def render(results: Json) -> dict[str, str]:
    def ratio(one: str, other: str) -> float:
        return float(results[one]["examples_per_second"] / results[other]["examples_per_second"])

    def within(name: str, seconds: float) -> str:
        return verdict(results[name]["seconds"], seconds, "{:.2f} s", at_most=True)

    def error(name: str) -> str:
        return verdict(
            abs(ratio(f"{name}_predicted", f"{name}_real") - 1), 0.25, "{:.0%}", at_most=True
        )

    saving = max(0.0, 1 - ratio("ctr_saving", "ctr_real")) / 60
    return {
        "resilience": table(
            "What | Result",
            [
                ["From a worker's death to the second checkpoint after it", within("worker", 1)],
                ["The same, from a ps's restart", within("ps", 1)],
                ["The same, from the chief's restart", within("chief", 1)],
                [
                    "A checkpoint of `ctr` each minute, from the loss at one each second",
                    verdict(saving, 0.02, "{:.1%}", at_most=True),
                ],
                [
                    "Two CPU segments with 8 micro-batches, against one with one thread",
                    verdict(ratio("two_segments", "one_segment"), 1.6),
                ],
                ["Simulating 1,000 workers and 50 ps", within("thousand", 60)],
                ["Error of the predicted rate of `mlp`", error("mlp")],
                ["Error of the predicted rate of `ctr`", error("ctr")],
            ],
        ),
        "diagnoses": table(
            "Starved of | The bottleneck that the run names", results["diagnoses"].items()
        ),
    }
