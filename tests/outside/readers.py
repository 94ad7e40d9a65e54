"""What Troupe writes, as read by onnxruntime, safetensors, TensorBoard and the schema checkers."""

import csv
import io
import json
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema
import numpy as np
import onnx
import onnxruntime
import safetensors.numpy
import tensorflow as tf
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures/tensorflow"
TABLE = FIXTURES / "table.csv"
IMAGES = {key: str(FIXTURES / f"{key}.npy") for key in ("images", "labels")}


def troupe(*arguments):
    done = subprocess.run(
        [ROOT / "build/release/bin/troupe", *arguments], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def bucket(text, count):
    return int(tf.strings.to_hash_bucket_fast(text, count))


class Exports(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.job = self.folder / "job.yaml"
        self.rows = list(csv.DictReader(TABLE.read_text().splitlines()))

    def train(self, text, data):
        job = {"model_dir": "model", "train": {"max_steps": 220}, **yaml.safe_load(text)}
        job["data"] = {"train": data, "eval": data, **job.get("data", {})}
        self.job.write_text(json.dumps(job))
        return json.loads(troupe("train", self.job, "--json", "--workers=2", "--ps=2"))

    def column(self, name, kind):
        return np.array([[row[name]] for row in self.rows]).astype(kind)

    def check_onnx(self, data, inputs):
        path = self.folder / "model.onnx"
        troupe("export", self.job, "--format=onnx", "--output", path)
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path)
        got = dict(zip((port.name for port in session.get_outputs()), session.run(None, inputs)))
        header, *rows = csv.reader(io.StringIO(troupe("predict", self.job, "--data", data)))
        wanted = np.array(rows)
        if header == ["prediction"]:
            np.testing.assert_allclose(got["prediction"], wanted.astype(float), 0, 1e-5)
        else:
            np.testing.assert_allclose(got["probabilities"], wanted[:, 1:].astype(float), 0, 1e-5)
            np.testing.assert_array_equal(got["class"], wanted[:, :1])

    def test_onnx_dense(self):
        self.train(
            """
            data: {label: price}
            features:
              - {type: numeric, column: x0}
              - {type: numeric, column: weight, normalize: log1p}
            model: {hidden_units: [9, 5], dropout: 0.1, batch_norm: true}
            """,
            str(TABLE),
        )
        self.check_onnx(TABLE, {name: self.column(name, np.float32) for name in ("x0", "weight")})

    def test_onnx_convolutional(self):
        self.train(
            """
            model:
              layers:
                - {type: conv2d, name: a, filters: 4, padding: same, activation: relu}
                - {type: conv2d, filters: 3, kernel_size: [2, 4], padding: same}
                - {type: concat, inputs: [a, conv2d]}
                - {type: max_pool, pool_size: 3, strides: 2, padding: same}
                - {type: batch_norm}
                - {type: conv2d, filters: 5, kernel_size: 2, strides: 2, activation: tanh}
                - {type: average_pool, strides: 1, padding: same}
                - {type: layer_norm}
                - {type: gelu}
                - {type: flatten}
            """,
            IMAGES,
        )
        self.check_onnx(IMAGES["images"], {"images": np.load(IMAGES["images"])})

    def test_onnx_wide_and_deep(self):
        self.train(
            """
            data: {label: sold}
            features:
              - {type: numeric, column: x0, wide: true}
              - {type: bucketized, column: x1, boundaries: [-1, 0.5], indicator: true, wide: true}
              - {type: vocabulary, column: shop, values: [east, west], embedding: 3, wide: true}
              - {type: vocabulary, column: tags, separator: "|", embedding: 3, combiner: sqrtn}
              - {type: identity, column: floor, buckets: 3, default: 0, embedding: 3}
              - {type: hashed, column: item, buckets: 20, embedding: 3, wide: true}
            model:
              layers:
                - {type: fm, inputs: embeddings, dimension: 3}
                - {type: dot_interaction, inputs: embeddings, dimension: 3}
                - {type: cross, inputs: features}
                - {type: multiply, inputs: [cross, features]}
                - {type: dense, units: 6, activation: sigmoid, inputs: [multiply, dot_interaction]}
              head: {add: fm}
            """,
            str(TABLE),
        )
        inputs = {
            **{name: self.column(name, np.float32) for name in ("x0", "x1")},
            "shop": self.column("shop", object),
            "floor": self.column("floor", np.int64),
            "tags": np.array([(row["tags"] + "|||").split("|")[:3] for row in self.rows], object),
            "item_ids": np.array([[bucket(row["item"], 20)] for row in self.rows]),
        }
        self.check_onnx(TABLE, inputs)

    def test_onnx_inferred_features(self):
        random = np.random.default_rng(1)
        count = 400
        days = np.datetime64("2023-01-01") + random.integers(0, 700, count)
        columns = {
            "amount": np.round(random.lognormal(0, 3, count) * random.choice([-1, 1], count), 2),
            "age": np.where(random.random(count) < 0.2, np.nan, random.integers(18, 90, count)),
            "zip": random.choice(["02134", "10001", "94110"], count),
            "day": days,
            "y": random.normal(size=count),
        }
        data = self.folder / "table.csv"
        lines = [columns, *zip(*columns.values())]
        data.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
        self.train("{data: {label: y}, model: {hidden_units: [9]}}", str(data))
        dates = days.tolist()
        numbers = {
            "amount": columns["amount"],
            "age": columns["age"],
            "day": days.astype("datetime64[s]").astype(np.int64),
            "day_month": [date.month for date in dates],
            "day_day": [date.day for date in dates],
            "day_weekday": [date.weekday() for date in dates],
        }
        inputs = {name: np.float32(values)[:, None] for name, values in numbers.items()}
        self.check_onnx(data, {**inputs, "zip": columns["zip"].astype(object)[:, None]})

    def test_safetensors_holds_the_model(self):
        self.train("model: {hidden_units: [7]}", IMAGES)
        path = self.folder / "model.safetensors"
        troupe("export", self.job, "--format=safetensors", "--output", path)
        weights = safetensors.numpy.load_file(path)
        (length,) = struct.unpack_from("<Q", path.read_bytes())
        self.assertEqual(list(json.loads(path.read_bytes()[8 : 8 + length]))[1:], sorted(weights))
        self.assertEqual(len(weights), 4)
        values = np.load(IMAGES["images"]).reshape(8, -1)
        for layer in ("dnn/hiddenlayer_0", "dnn/logits"):
            logits = values @ weights[f"{layer}/kernel"] + weights[f"{layer}/bias"]
            values = np.maximum(logits, 0)
        lines = troupe("predict", self.job, "--data", IMAGES["images"]).splitlines()
        wanted = np.loadtxt(lines[1:], delimiter=",")[:, 1:]
        np.testing.assert_allclose(tf.nn.softmax(logits), wanted, 0, 1e-6)

    def test_tensorboard_reads_the_events(self):
        result = self.train("{data: {label: sold}, model: {hidden_units: [7]}}", str(TABLE))
        training = EventAccumulator(str(self.folder / "model")).Reload()
        self.assertEqual({point.step for point in training.Scalars("loss")}, {1, 100, 200})
        for tag in ("global_step/sec", "dnn/hiddenlayer_0/fraction_of_zero_values", "ps_load/ps 1"):
            self.assertIn(tag, training.Tags()["scalars"])
        histogram = training.Histograms("dnn/hiddenlayer_0/activation")[0].histogram_value
        self.assertEqual(sum(histogram.bucket), 96 * 7)
        evaluation = EventAccumulator(str(self.folder / "model/eval")).Reload()
        (point,) = evaluation.Scalars("auc")
        self.assertEqual(point.step, 220)
        self.assertAlmostEqual(point.value, result["eval"]["auc"], 6)

    def test_the_job_schema_takes_the_examples_and_refuses_a_typo(self):
        schema = json.loads(troupe("describe", "schema"))
        for path in (ROOT / "examples").glob("*.yaml"):
            jsonschema.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()))), schema)
        with self.assertRaises(jsonschema.ValidationError):
            jsonschema.validate({"train": {"bach_size": 1}}, schema)

    def test_the_manifests_fit_the_schema_of_kubernetes(self):
        flags = [ROOT / "examples/iris.yaml", "--workers=10", "--ps=4", "--evaluator", "--gpus=1"]
        documents = list(yaml.safe_load_all(troupe("launch", *flags, "--for=kubernetes")))
        self.assertEqual([item["kind"] for item in documents], ["Service", *["Job"] * 4])
        # A TFJob's own schema is Kubeflow's; its templates are those of Kubernetes.
        roles = yaml.safe_load(troupe("launch", *flags, "--for=tfjob"))["spec"]["tfReplicaSpecs"]
        self.assertEqual([role["replicas"] for role in roles.values()], [1, 9, 4, 1])
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}
        documents += [{**pod, **role["template"]} for role in roles.values()]
        path = self.folder / "manifests.yaml"
        path.write_text(yaml.safe_dump_all(documents))
        checker = Path(sys.executable).with_name("kubernetes-validate")
        report = subprocess.check_output([checker, "--strict", path], text=True)
        self.assertEqual(report.count("passed for resource"), len(documents), report)


if __name__ == "__main__":
    unittest.main()
