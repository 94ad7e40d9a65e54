"""The five workloads, on Troupe and on its peers."""

from __future__ import annotations

import functools

import jobs
import workloads as wl
from jobs import Json
from measuring import (
    CLUSTER,
    DATA,
    SECONDS,
    TROUPE,
    alternate,
    figure,
    limit,
    peer,
    table,
    timed,
    verdict,
)

NAMES = ("small", "mlp", "ctr", "cnn", "large")
# Times the better peer, for a cluster and for one process. 90% of the limit meets `cnn`'s too.
TARGETS = {"small": (10, 4), "mlp": (2.5, 1.8), "ctr": (2.5, 2), "cnn": (2, 1.5)}
TENSORFLOW_TARGETS = {"small": (8, 1 / 4), "mlp": (3, 1 / 4), "ctr": (2.5, 1 / 3)}
RIVALS = {"cluster": ("tf_cluster", "torch_cluster"), "one": ("tf_one", "torch_one")}


def measure_one(name: str) -> Json:
    job = jobs.job_for(name, DATA)
    common = ["--workload", name, "--data", DATA, "--seconds", SECONDS, "--warmup=1"]
    eigen = ["--no-onednn"] if name == "small" else []
    tensorflow = functools.partial(peer, "tf_estimator.py", *common, *eigen)
    torch = functools.partial(peer, "torch_ddp.py", *common)
    runs = alternate(
        {
            "tf_cluster": lambda: tensorflow("--workers=2", "--ps=1"),
            "cluster": lambda: timed(job, *CLUSTER),
            "sync": lambda: timed(job, *CLUSTER, "--set=train.mode=sync"),
            "torch_cluster": lambda: torch("--workers=2"),
            "tcp": lambda: timed(job, *CLUSTER, "--transport=tcp"),
            "tls": lambda: timed(job, *CLUSTER, "--transport=tls"),
            "limit": lambda: limit(job),
            "tf_one": tensorflow,
            "one": lambda: timed(job),
            "torch_one": torch,
        }
    )
    metric = wl.WORKLOADS[name].metric
    ours = jobs.score_troupe(TROUPE, job, CLUSTER, 1)["average_loss" if metric == "mse" else metric]
    theirs = tensorflow("--workers=2", "--ps=1", "--epochs=1")[f"test_{metric}"]
    return {**runs, "quality": {"metric": metric, "ours": ours, "theirs": theirs}}


def measure() -> Json:
    return {name: measure_one(name) for name in NAMES}


def rate(runs: Json, kind: str) -> float:
    return float(runs[kind]["examples_per_second"])


def judge(name: str, runs: Json, kind: str, shape: str) -> str:
    share = rate(runs, kind) / rate(runs, "limit")
    ratio = rate(runs, kind) / max(rate(runs, rival) for rival in RIVALS[shape])
    target = TARGETS[name][shape == "one"] if name in TARGETS else None
    if target is None or (name == "cnn" and ratio < target):
        return f"{ratio:.2f}x; {verdict(share, 0.9, '{:.0%}')}"
    return verdict(ratio, target)


def render(results: Json) -> dict[str, str]:
    def rates(runs: Json, *kinds: str) -> list[str]:
        return [figure(rate(runs, kind)) for kind in kinds]

    def first_step(runs: Json, kind: str) -> str:
        ours = runs[kind]["first_step_seconds"]
        theirs = min(runs[rival]["first_step_seconds"] for rival in RIVALS[kind])
        return f"{ours:.2f} s against {theirs:.2f} s: {verdict(theirs / ours, 5, '{:.1f}x')}"

    def beside_tensorflow(name: str, speed: float, memory: float) -> list[str]:
        ours, theirs = (results[name][kind] for kind in ("cluster", "tf_cluster"))
        used = ours["peak_rss_mib"], theirs["peak_rss_mib"]
        return [
            f"`{name}`",
            verdict(ours["examples_per_second"] / theirs["examples_per_second"], speed),
            f"{used[0]} against {used[1]}",
            verdict(used[0] / used[1], memory, "{:.0%}", at_most=True),
        ]

    each = [(f"`{name}`", name, results[name]) for name in NAMES]
    return {
        "cluster": table(
            "Workload | TensorFlow | PyTorch DDP | Limit | Troupe | Target | On TCP | Target",
            (
                [label, *rates(runs, *RIVALS["cluster"], "limit", "cluster")]
                + [
                    judge(name, runs, "cluster", "cluster"),
                    *rates(runs, "tcp"),
                    judge(name, runs, "tcp", "cluster"),
                ]
                for label, name, runs in each
            ),
        ),
        "one_process": table(
            "Workload | TensorFlow | PyTorch | Troupe | Target",
            (
                [label, *rates(runs, *RIVALS["one"], "one"), judge(name, runs, "one", "one")]
                for label, name, runs in each
            ),
        ),
        "modes": table(
            "Workload | Sync | Of async | TLS | Of TCP | Test score, Troupe | TensorFlow",
            (
                [
                    label,
                    *rates(runs, "sync"),
                    verdict(rate(runs, "sync") / rate(runs, "cluster"), 0.85, "{:.0%}"),
                ]
                + [*rates(runs, "tls"), f"{rate(runs, 'tls') / rate(runs, 'tcp'):.0%}"]
                + ["{metric} {ours:.4f}".format(**runs["quality"]), runs["quality"]["theirs"]]
                for label, _, runs in each
            ),
        ),
        "first_step": table(
            "Workload | Cluster | One process",
            (
                [label, first_step(runs, "cluster"), first_step(runs, "one")]
                for label, _, runs in each
            ),
        ),
        "tensorflow": table(
            "Workload | Speed | Peak MiB, all processes | Share",
            (beside_tensorflow(name, *targets) for name, targets in TENSORFLOW_TARGETS.items()),
        ),
    }


def chart(results: Json) -> str:
    """SVG bars of the clusters, each workload scaled to Troupe's rate."""
    bars = (
        ("cluster", "Troupe", "#2563eb"),
        ("tf_cluster", "TensorFlow", "#f59e0b"),
        ("torch_cluster", "PyTorch DDP", "#94a3b8"),
    )
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20">Examples/s of two trainers as processes</text>',
    ]
    for row, name in enumerate(NAMES):
        top = 36 + 66 * row
        most = max(rate(results[name], kind) for kind, _, _ in bars)
        parts.append(f'<text x="10" y="{top + 31}" font-weight="bold">{name}</text>')
        for place, (kind, label, colour) in enumerate(bars):
            value, y = rate(results[name], kind), top + 18 * place
            width = round(460 * value / most)
            parts.append(f'<rect x="60" y="{y}" width="{width}" height="16" fill="{colour}"/>')
            parts.append(f'<text x="{66 + width}" y="{y + 13}">{figure(value)} {label}</text>')
    size = 'width="680" height="366" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
