"""tf.estimator baseline: one process, or train_and_evaluate with parameter servers.

TensorFlow's servers listen on every interface: use a private network namespace.
"""

from __future__ import annotations

import argparse
import json
import time
from typing import Any

import numpy as np

import launcher
import workloads as wl

tf: Any = None  # tensorflow.compat.v1; only the tasks import it, not the launcher.

NUMERIC = [f"I{i + 1}" for i in range(wl.CTR_NUMERIC)]
CATEGORICAL = [f"C{i + 1}" for i in range(wl.CTR_CATEGORICAL)]


def dense_input(args: argparse.Namespace, split: str, shard: int) -> Any:
    """Gathers whole batches from arrays that are kept out of the GraphDef."""
    batch = wl.WORKLOADS[args.workload].batch
    x, y = wl.load_dense(args.workload, args.data, split)
    if split == "train":
        x, y = x[shard :: args.workers].copy(), y[shard :: args.workers].copy()

    def batches(features: Any, labels: Any) -> Any:
        def gather(rows: Any) -> Any:
            values = tf.gather(features, rows)
            if values.dtype == tf.uint8:
                values = tf.cast(values, tf.float32) * (1 / 255)
            return {"x": values}, tf.gather(labels, rows)

        def epoch(_: Any) -> Any:
            order = tf.random.shuffle(tf.range(len(x)))[: len(x) // batch * batch]
            return tf.data.Dataset.from_tensor_slices(tf.reshape(order, [-1, batch]))

        if split == "train":
            return tf.data.Dataset.range(1).repeat().flat_map(epoch).map(gather)
        return tf.data.Dataset.range(len(x)).batch(batch).map(gather)

    signature = (tf.TensorSpec(x.shape, x.dtype), tf.TensorSpec(y.shape, y.dtype))
    arrays = tf.data.Dataset.from_generator(lambda: [(x, y)], output_signature=signature)
    return arrays.flat_map(batches)


def ctr_input(args: argparse.Namespace, split: str, shard: int) -> Any:
    """Batches lines, then parses and hashes them, again in every epoch."""

    def parse(lines: Any) -> Any:
        label, *fields = tf.io.decode_csv(
            lines, [[0.0]] * (1 + len(NUMERIC)) + [[""]] * len(CATEGORICAL), use_quote_delim=False
        )
        features = {"x": tf.math.log1p(tf.stack(fields[: len(NUMERIC)], axis=1))}
        strings = fields[len(NUMERIC) :]
        if args.canned:
            return {**features, **dict(zip(CATEGORICAL, strings))}, label
        buckets = tf.strings.to_hash_bucket_fast(tf.stack(strings, axis=1), wl.CTR_BUCKETS)
        rows = tf.cast(buckets, tf.int32) + tf.range(len(CATEGORICAL)) * wl.CTR_BUCKETS
        features["rows"], features["slots"] = tf.unique(tf.reshape(rows, [-1]))
        return features, label

    lines = tf.data.TextLineDataset(str(args.data / f"ctr_{split}.csv")).skip(1)
    dataset = lines.batch(wl.WORKLOADS["ctr"].batch, drop_remainder=split == "train")
    if split == "train":
        dataset = dataset.shard(args.workers, shard).repeat()
    return dataset.map(parse, num_parallel_calls=1)


def make_input(args: argparse.Namespace, split: str, shard: int = 0) -> Any:
    source = ctr_input if args.workload == "ctr" else dense_input
    return source(args, split, shard).prefetch(4)


def make_optimizer(workload: wl.Workload) -> Any:
    return tf.train.AdagradOptimizer(workload.learning_rate, wl.INITIAL_ACCUMULATOR)


def linear(x: Any, units: int, name: str, initializer: Any = None) -> Any:
    kernel = tf.get_variable(f"{name}/kernel", [x.shape[1], units], initializer=initializer)
    bias = tf.get_variable(f"{name}/bias", [units], initializer=tf.zeros_initializer())
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)


def forward(workload: wl.Workload, features: Any) -> Any:
    x, wide = features["x"], None
    if workload.name == "ctr":
        # One table serves all columns; a row is an embedding, then its wide weight.
        columns, width = len(CATEGORICAL), wl.CTR_EMBEDDING
        shape = [columns * wl.CTR_BUCKETS, width + 1]
        stddev = [wl.CTR_EMBEDDING_STDDEV] * width + [0.0]
        table = tf.get_variable(
            "table", shape, initializer=lambda shape, **_: tf.random.normal(shape) * stddev
        )
        distinct = tf.nn.embedding_lookup(table, features["rows"])  # Each row travels once.
        embedded, weights = tf.split(tf.gather(distinct, features["slots"]), [width, 1], axis=1)
        wide = tf.reduce_sum(tf.reshape(weights, [-1, columns]), axis=1, keepdims=True)
        wide += linear(x, 1, "wide", tf.zeros_initializer())
        x = tf.concat([x, tf.reshape(embedded, [-1, columns * width])], axis=1)
        x.set_shape([None, workload.layers[0]])
    if workload.name == "cnn":
        x = tf.reshape(x, [-1, 28, 28, 1])
        for i, filters in enumerate(wl.CNN_FILTERS):
            kernel = tf.get_variable(f"conv{i}/kernel", [3, 3, x.shape[3], filters])
            bias = tf.get_variable(f"conv{i}/bias", [filters], initializer=tf.zeros_initializer())
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), bias))
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        x = tf.reshape(x, [-1, workload.layers[0]])
    for i, units in enumerate(workload.layers[1:-1]):
        x = tf.nn.relu(linear(x, units, f"hidden{i}"))
    outputs = linear(x, workload.layers[-1], "output")
    return outputs if wide is None else outputs + wide


def lean_estimator(args: argparse.Namespace, run_config: Any) -> Any:
    workload = wl.WORKLOADS[args.workload]

    def model_fn(features: Any, labels: Any, mode: str) -> Any:
        with tf.variable_scope("model", use_resource=True):
            outputs = forward(workload, features)
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tf.estimator.EstimatorSpec(mode, predictions={"logits": outputs})
        if workload.metric == "accuracy":
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=outputs)
        elif workload.metric == "mse":
            losses = tf.math.squared_difference(tf.reshape(outputs, [-1]), labels)
        else:
            logits = tf.reshape(outputs, [-1])
            losses = tf.nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)
        loss = tf.reduce_mean(losses)
        optimizer, hooks = make_optimizer(workload), []
        if args.sync:
            optimizer = tf.train.SyncReplicasOptimizer(optimizer, args.workers, args.workers)
            # No spare tokens: a trainer that ran ahead would have its gradient dropped.
            hooks.append(optimizer.make_session_run_hook(run_config.is_chief, num_tokens=0))
        train_op = optimizer.minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op, training_hooks=hooks)

    return tf.estimator.Estimator(model_fn, config=run_config)


def canned_estimator(args: argparse.Namespace, run_config: Any) -> Any:
    workload, fc = wl.WORKLOADS[args.workload], tf.feature_column
    hidden = list(workload.layers[1:-1])
    common = {"config": run_config, "loss_reduction": tf.losses.Reduction.SUM_OVER_BATCH_SIZE}
    if workload.name == "ctr":
        numeric = [fc.numeric_column("x", len(NUMERIC))]
        hashed = [fc.categorical_column_with_hash_bucket(c, wl.CTR_BUCKETS) for c in CATEGORICAL]
        start = tf.random_normal_initializer(stddev=wl.CTR_EMBEDDING_STDDEV)
        embedded = [fc.embedding_column(c, wl.CTR_EMBEDDING, initializer=start) for c in hashed]
        return tf.estimator.DNNLinearCombinedClassifier(
            linear_feature_columns=numeric + hashed,
            linear_optimizer=lambda: make_optimizer(workload),
            dnn_feature_columns=numeric + embedded,
            dnn_optimizer=lambda: make_optimizer(workload),
            dnn_hidden_units=hidden,
            **common,
        )
    columns = [fc.numeric_column("x", workload.layers[0])]
    common["optimizer"] = lambda: make_optimizer(workload)
    if workload.metric == "mse":
        return tf.estimator.DNNRegressor(hidden, columns, **common)
    return tf.estimator.DNNClassifier(hidden, columns, n_classes=workload.layers[-1], **common)


def progress_hook(args: argparse.Namespace, is_chief: bool) -> Any:
    progress = launcher.Progress(args.run_dir, args.task)
    ready = args.run_dir / "initialized"

    class Hook(tf.train.SessionRunHook):
        def begin(self) -> None:
            self.fetch = tf.train.SessionRunArgs(tf.get_collection(tf.GraphKeys.LOSSES)[-1])
            # A worker that finds the variables uninitialized would sleep for 30 s.
            while not is_chief and not ready.exists():
                time.sleep(0.01)

        def after_create_session(self, session: Any, coord: Any) -> None:
            ready.touch()

        def before_run(self, context: Any) -> Any:
            return self.fetch

        def after_run(self, context: Any, values: Any) -> None:
            progress.step(float(values.results))

    return Hook()


def run_task(args: argparse.Namespace) -> None:
    global tf
    import tensorflow

    tf = tensorflow.compat.v1
    workload = wl.WORKLOADS[args.workload]
    session = tf.ConfigProto(
        allow_soft_placement=True,
        intra_op_parallelism_threads=args.threads,
        inter_op_parallelism_threads=args.inter_threads,
    )
    if args.ps and not args.task.startswith("ps"):
        job, index = args.task.split("-")
        session.device_filters.extend(["/job:ps", f"/job:{job}/task:{index}"])
    config = tf.estimator.RunConfig(
        model_dir=str(args.run_dir / "model"),
        session_config=session,
        save_summary_steps=0,
        log_step_count_steps=None,
        save_checkpoints_secs=10**6 if args.epochs else None,  # First and last step only.
        experimental_max_worker_delay_secs=0,
    )
    estimator = (canned_estimator if args.canned else lean_estimator)(args, config)

    def train_input() -> Any:
        return make_input(args, "train", config.global_id_in_cluster)

    hooks = [progress_hook(args, config.is_chief)]
    steps = workload.steps(args.epochs) // (args.workers if args.sync else 1) or None
    if args.ps:
        train_spec = tf.estimator.TrainSpec(train_input, steps, hooks)
        eval_spec = tf.estimator.EvalSpec(train_input)  # Required; no evaluator is started.
        tf.estimator.train_and_evaluate(estimator, train_spec, eval_spec)
    else:
        estimator.train(train_input, hooks, max_steps=steps)

    if config.is_chief:
        key = "predictions" if args.canned and workload.metric == "mse" else "logits"
        batches = estimator.predict(
            lambda: make_input(args, "test"), [key], yield_single_examples=False
        )
        outputs = np.concatenate([batch[key] for batch in batches])
        launcher.report_metric(args.run_dir, wl.test_metric(workload, args.data, outputs))


def make_tasks(args: argparse.Namespace) -> list[launcher.Task]:
    env = {
        "NO_GCE_CHECK": "true",
        "TF_CONFIG": "{}",
        # The pool is made before the session's config is read.
        "TF_NUM_INTRAOP_THREADS": str(args.threads),
        "TF_ENABLE_ONEDNN_OPTS": "0" if args.no_onednn else "1",
    }
    if not args.ps:
        return [launcher.Task("local", env)]
    ports = iter(launcher.free_ports(args.workers + args.ps))
    sizes = {"ps": args.ps, "chief": 1, "worker": args.workers - 1}
    cluster = {job: [f"127.0.0.1:{next(ports)}" for _ in range(n)] for job, n in sizes.items() if n}
    tasks = []
    for job, addresses in cluster.items():
        for index in range(len(addresses)):
            config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
            tasks.append(launcher.Task(f"{job}-{index}", {**env, "TF_CONFIG": config}, job != "ps"))
    return tasks


def main() -> None:
    parser = launcher.make_parser(__doc__)
    add = parser.add_argument
    add("--inter-threads", type=int, help="default: 1 with a ps, else -1 (the calling thread)")
    add("--no-onednn", action="store_true", help="use Eigen kernels; can be faster for `small`")
    add("--sync", action="store_true", help="use SyncReplicasOptimizer")
    add("--canned", action="store_true", help="use the canned estimator, not the lean model_fn")
    args = launcher.parse_args(parser)
    args.inter_threads = args.inter_threads or (1 if args.ps else -1)
    if args.workers > 1 and not args.ps:
        parser.error("several workers need --ps 1 or more")
    if args.sync and (args.canned or not args.ps):
        parser.error("--sync needs --ps 1 or more and the lean model_fn")
    if args.task:
        run_task(args)
        return
    mode = "sync" if args.sync else "async" if args.ps else "local"
    settings = {key: getattr(args, key) for key in ("canned", "no_onednn", "inter_threads")}
    launcher.launch(args, make_tasks(args), {"peer": "tf", "mode": mode, **settings})


if __name__ == "__main__":
    main()
