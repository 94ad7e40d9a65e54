"""Round trips between two processes, and training over a slow link."""

from __future__ import annotations

import functools

import jobs
from jobs import Json
from measuring import BIN, CLUSTER, DATA, TROUPE, alternate, figure, output, table, timed, verdict

SIZES = {"1 KB": 1 << 10, "64 KB": 64 << 10, "1 MB": 1 << 20, "24 MB": 24 << 20}
KINDS = ("echo", "tcp", "tls", "auto")


def trips(kind: str, size: int) -> Json:
    return {"rate": float(output(BIN / "bench_round_trips", kind, size, 1))}


def measure() -> Json:
    results = {
        label: alternate({kind: functools.partial(trips, kind, size) for kind in KINDS})
        for label, size in SIZES.items()
    }
    job = jobs.job_for("mlp", DATA)
    wires = {"float32": [], "bf16": ["--set=train.bf16_on_wire=true"]}
    shape = ["root", "tbf", "rate", "1gbit", "burst", "256kb", "latency", "50ms"]
    output("tc", "qdisc", "add", "dev", "lo", *shape)
    try:
        slow = alternate(
            {
                wire: functools.partial(timed, job, *CLUSTER, "--transport=tcp", *flags)
                for wire, flags in wires.items()
            }
        )
    finally:
        output("tc", "qdisc", "del", "dev", "lo", "root")
    for wire, flags in wires.items():
        slow[wire]["accuracy"] = jobs.score_troupe(TROUPE, job, [*CLUSTER, *flags], 5)["accuracy"]
    return {**results, "slow": slow}


def render(results: Json) -> dict[str, str]:
    def row(label: str) -> list[str]:
        echo, tcp, tls, shared = (results[label][kind]["rate"] for kind in KINDS)
        share = verdict(tcp / echo, 0.7, "{:.0%}") if "MB" in label else f"{tcp / echo:.0%}"
        return [label, figure(echo), figure(tcp), share, figure(tls), figure(shared)]

    return {
        "round_trips": table(
            "Tensor | Bare echo | TCP | Of the echo | TLS | Shared memory", map(row, SIZES)
        ),
        "slow_link": table(
            "On the wire | Examples/s | Accuracy after 5 epochs",
            (
                [wire, figure(run["examples_per_second"]), run["accuracy"]]
                for wire, run in results["slow"].items()
            ),
        ),
    }
