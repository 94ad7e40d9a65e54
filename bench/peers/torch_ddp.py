"""PyTorch baseline: one process, or DistributedDataParallel over gloo.

`ctr` reads pre-hashed tensors from memory, so it pays for no CSV parsing.
"""

from __future__ import annotations

import argparse
import itertools
import os
from collections.abc import Callable, Iterator

import numpy as np

import launcher
import workloads as wl


def train(args: argparse.Namespace) -> None:
    # Imported here so that the launching process does not pay for it.
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    workload = wl.WORKLOADS[args.workload]
    rank = int(os.environ["RANK"])
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(wl.SEED)

    def linear(inputs: int, outputs: int) -> nn.Linear:
        layer = nn.Linear(inputs, outputs)
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
        return layer

    def tower() -> nn.Sequential:
        layers: list[nn.Module] = []
        for inputs, outputs in itertools.pairwise(workload.layers):
            layers += [linear(inputs, outputs), nn.ReLU(inplace=True)]
        return nn.Sequential(*layers[:-1])

    class Convolutional(nn.Module):
        """Channels come last, which is oneDNN's quicker layout."""

        def __init__(self) -> None:
            super().__init__()
            layers: list[nn.Module] = []
            for inputs, outputs in itertools.pairwise((1, *wl.CNN_FILTERS)):
                conv = nn.Conv2d(inputs, outputs, 3, padding=1)
                nn.init.xavier_uniform_(conv.weight)
                conv.bias = nn.Parameter(torch.zeros(outputs))
                layers += [conv, nn.ReLU(inplace=True), nn.MaxPool2d(2)]
            self.convolutions = nn.Sequential(*layers).to(memory_format=torch.channels_last)
            self.deep = tower()

        def forward(self, pixels: Tensor) -> Tensor:
            planes = self.convolutions(pixels.view(-1, 28, 28, 1).permute(0, 3, 1, 2))
            return self.deep(planes.permute(0, 2, 3, 1).flatten(1))

    class WideAndDeep(nn.Module):
        """One table serves all columns; a row is an embedding, then its wide weight."""

        def __init__(self) -> None:
            super().__init__()
            table = torch.empty(wl.CTR_CATEGORICAL * wl.CTR_BUCKETS, wl.CTR_EMBEDDING + 1)
            table.normal_(0, wl.CTR_EMBEDDING_STDDEV)[:, -1] = 0
            self.table = nn.Embedding.from_pretrained(table, freeze=False, sparse=True)
            self.wide = linear(wl.CTR_NUMERIC, 1)
            nn.init.zeros_(self.wide.weight)
            self.deep = tower()
            self.offsets = torch.arange(wl.CTR_CATEGORICAL, dtype=torch.int32) * wl.CTR_BUCKETS

        def forward(self, numeric: Tensor, buckets: Tensor) -> Tensor:
            embedded, wide = self.table(buckets + self.offsets).split(wl.CTR_EMBEDDING, dim=2)
            deep = self.deep(torch.cat([numeric, embedded.flatten(1)], dim=1))
            return deep + self.wide(numeric) + wide.sum(dim=1)

    def load(split: str) -> list[Tensor]:
        """Feature tensors, then the labels."""
        if workload.name == "ctr":
            arrays = np.load(args.data / f"ctr_{split}.npz")
            return [torch.from_numpy(arrays[key]) for key in ("numeric", "buckets", "labels")]
        return [torch.from_numpy(a) for a in wl.load_dense(workload.name, args.data, split)]

    def scale(features: list[Tensor]) -> list[Tensor]:
        return [x.float().div_(255) if x.dtype == torch.uint8 else x for x in features]

    def batches() -> Iterator[list[Tensor]]:
        shard = [tensor[rank :: args.workers].contiguous() for tensor in load("train")]
        while True:
            order = torch.randperm(len(shard[0]))
            for start in range(0, len(order) - workload.batch + 1, workload.batch):
                rows = order[start : start + workload.batch]
                yield [tensor.index_select(0, rows) for tensor in shard]

    def loss_of(outputs: Tensor, labels: Tensor) -> Tensor:
        if workload.metric == "accuracy":
            return functional.cross_entropy(outputs, labels)
        if workload.metric == "mse":
            return functional.mse_loss(outputs.squeeze(1), labels)
        return functional.binary_cross_entropy_with_logits(outputs.squeeze(1), labels)

    makers: dict[str, Callable[[], nn.Module]] = {"ctr": WideAndDeep, "cnn": Convolutional}
    model = makers.get(workload.name, tower)()
    replica: nn.Module = model
    if args.workers > 1:
        torch.distributed.init_process_group("gloo")
        replica = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)

    # The fused kernel is the fastest, but takes dense gradients only.
    dense = [p for name, p in model.named_parameters() if name != "table.weight"]
    sparse = [p for name, p in model.named_parameters() if name == "table.weight"]
    optimizers = [
        torch.optim.Adagrad(
            parameters,
            workload.learning_rate,
            initial_accumulator_value=wl.INITIAL_ACCUMULATOR,
            fused=fused,
        )
        for parameters, fused in ((dense, True), (sparse, False))
        if parameters
    ]

    progress = launcher.Progress(args.run_dir, args.task)
    steps = workload.steps(args.epochs) // args.workers if args.epochs else None
    for *features, labels in itertools.islice(batches(), steps):
        loss = loss_of(replica(*scale(features)), labels)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        progress.step(loss.item())

    if args.workers > 1:
        torch.distributed.destroy_process_group()
    if rank == 0:
        with torch.no_grad():
            outputs = model(*scale(load("test")[:-1])).numpy()
        launcher.report_metric(args.run_dir, wl.test_metric(workload, args.data, outputs))


def main() -> None:
    parser = launcher.make_parser(__doc__)
    args = launcher.parse_args(parser)
    if args.ps:
        parser.error("DDP has no parameter server: use --ps 0")
    if args.task:
        train(args)
        return
    env = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(launcher.free_ports(1)[0]),
        "WORLD_SIZE": str(args.workers),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": str(args.threads),
    }
    tasks = [launcher.Task(f"rank{i}", {**env, "RANK": str(i)}) for i in range(args.workers)]
    launcher.launch(args, tasks, {"peer": "torch", "mode": "ddp" if args.workers > 1 else "local"})


if __name__ == "__main__":
    main()
