"""Starts, measures and stops the processes of one benchmark run (Linux).

A runner starts itself again once per task. Trainers append progress samples to
files; the launcher times one window common to all of them, then kills by pid.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workloads import WORKLOADS

SAMPLE_SECONDS = 0.05
PR_SET_PDEATHSIG = 1


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--workload", choices=list(WORKLOADS), required=True)
    add("--data", type=Path, required=True, help="written by workloads.py make-data")
    add("--workers", type=int, default=1, help="training processes")
    add("--ps", type=int, default=0, help="parameter servers")
    add("--seconds", type=float, default=8, help="length of the timed window")
    add("--warmup", type=float, default=2, help="seconds after every trainer's first step")
    add("--epochs", type=int, default=0, help="train this long instead, then score the test set")
    add("--threads", type=int, help="intra-op threads per process; default: cores / workers")
    add("--timeout", type=float, default=600, help="limit for the whole run, in seconds")
    add("--task", help=argparse.SUPPRESS)
    add("--run-dir", type=Path, help=argparse.SUPPRESS)
    return parser


def parse_args(parser: argparse.ArgumentParser) -> argparse.Namespace:
    args = parser.parse_args()
    if args.workers < 1 or args.seconds <= 0 or min(args.ps, args.epochs) < 0:
        parser.error("--workers and --seconds must be positive; --ps and --epochs at least 0")
    args.threads = args.threads or max(1, len(os.sched_getaffinity(0)) // args.workers)
    return args


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


class Progress:
    """A trainer's log of (time, steps so far, mean loss since the last line)."""

    def __init__(self, run_dir: Path, task: str) -> None:
        self._path = run_dir / f"{task}.progress"
        self._steps = 0
        self._losses: list[float] = []
        self._due = 0.0

    def step(self, loss: float) -> None:
        self._steps += 1
        self._losses.append(loss)
        now = time.monotonic()
        if now >= self._due:
            with open(self._path, "a") as out:
                out.write(f"{now} {self._steps} {sum(self._losses) / len(self._losses)}\n")
            self._losses.clear()
            self._due = now + SAMPLE_SECONDS


def report_metric(run_dir: Path, value: float) -> None:
    """Hands the test score to the launcher, which ends an --epochs run."""
    (run_dir / "metric.tmp").write_text(str(value))
    (run_dir / "metric.tmp").rename(run_dir / "metric")


@dataclass(frozen=True)
class Task:
    name: str
    env: Mapping[str, str]
    trains: bool = True


def _samples(run_dir: Path, task: str) -> np.ndarray:
    path = run_dir / f"{task}.progress"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return np.array([line.split() for line in lines], float).reshape(-1, 3)


def peak_rss_mib(pid: int) -> float:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) / 1024
    return 0.0  # It has just exited.


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _spawn(task: Task, run_dir: Path) -> subprocess.Popen[bytes]:
    with open(run_dir / f"{task.name}.log", "wb") as log:
        return subprocess.Popen(
            [sys.executable, *sys.argv, "--task", task.name, "--run-dir", str(run_dir)],
            env={**os.environ, **task.env},
            stdout=log,
            stderr=log,
            preexec_fn=_die_with_parent,
        )


def launch(args: argparse.Namespace, tasks: list[Task], labels: Mapping[str, Any]) -> None:
    """Runs the tasks and prints one JSON line of results."""
    trainers = [task.name for task in tasks if task.trains]
    processes: dict[str, subprocess.Popen[bytes]] = {}
    rss: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as directory:
        run_dir = Path(directory)
        launched = time.monotonic()

        def pause() -> None:
            time.sleep(0.2)
            for name, process in processes.items():
                if process.poll() is None:
                    rss[name] = max(rss.get(name, 0.0), peak_rss_mib(process.pid))
                elif process.returncode:
                    log = (run_dir / f"{name}.log").read_text()[-3000:]
                    sys.exit(f"{name} exited with {process.returncode}:\n{log}")
            if time.monotonic() - launched > args.timeout:
                sys.exit(f"no result after {args.timeout} s")

        def cpu_at(moment: float) -> tuple[float, float]:
            while time.monotonic() < moment:
                pause()
            return time.monotonic(), sum(_cpu_seconds(p.pid) for p in processes.values())

        try:
            for task in tasks:
                processes[task.name] = _spawn(task, run_dir)
            while not all(len(_samples(run_dir, name)) for name in trainers):
                pause()
            first_steps = [_samples(run_dir, name)[0, 0] for name in trainers]
            start = max(first_steps) + args.warmup
            end = start + args.seconds
            if args.epochs:
                while not (run_dir / "metric").exists():
                    pause()
            else:
                (began, cpu_before), (ended, cpu_after) = cpu_at(start), cpu_at(end)
        finally:
            for process in processes.values():
                process.kill()
            for process in processes.values():
                process.wait()

        logs = [_samples(run_dir, name) for name in trainers]
        workload = WORKLOADS[args.workload]
        result = {
            **labels,
            **{k: getattr(args, k) for k in ("workload", "workers", "ps", "threads")},
        }
        if args.epochs:
            result["epochs"] = args.epochs
            result[f"test_{workload.metric}"] = round(float((run_dir / "metric").read_text()), 4)
            result["train_seconds"] = round(max(log[-1, 0] for log in logs) - min(first_steps), 2)
        else:
            windows = [log[(log[:, 0] >= start) & (log[:, 0] <= end)] for log in logs]
            if any(len(window) < 2 for window in windows):
                sys.exit("a trainer made no progress in the timed window")
            rate = sum((w[-1, 1] - w[0, 1]) / (w[-1, 0] - w[0, 0]) for w in windows)
            result["examples_per_second"] = round(rate * workload.batch)
            result["busy_cores"] = round((cpu_after - cpu_before) / (ended - began), 2)
        result["first_step_seconds"] = round(min(first_steps) - launched, 2)
        result["all_training_seconds"] = round(max(first_steps) - launched, 2)
        result["peak_rss_mib"] = round(sum(rss.values()))
        result["final_loss"] = round(float(np.mean([log[-5:, 2].mean() for log in logs])), 4)
        print(json.dumps(result))
