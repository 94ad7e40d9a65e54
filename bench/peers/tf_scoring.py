"""Times Estimator's evaluate and predict on a workload's test set, without importing TensorFlow.

Usage: tf_scoring.py WORKLOAD DATA
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import tensorflow

import tf_estimator


def main() -> None:
    tf = tf_estimator.tf = tensorflow.compat.v1
    args = argparse.Namespace(workload=sys.argv[1], data=Path(sys.argv[2]), workers=1)
    args.sync = args.canned = False
    session = tf.ConfigProto(intra_op_parallelism_threads=len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as model_dir:
        config = tf.estimator.RunConfig(model_dir, session_config=session)
        estimator = tf_estimator.lean_estimator(args, config)
        estimator.train(lambda: tf_estimator.make_input(args, "train"), steps=1)
        began = time.monotonic()
        estimator.evaluate(lambda: tf_estimator.make_input(args, "test"))
        evaluated = time.monotonic()
        list(
            estimator.predict(
                lambda: tf_estimator.make_input(args, "test"), None, None, None, False
            )
        )
        print(json.dumps({"eval": evaluated - began, "predict": time.monotonic() - evaluated}))


if __name__ == "__main__":
    main()
