"""What scikit-learn's defaults score on a table, and how predictions are scored."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, dummy, ensemble, impute, linear_model, metrics, preprocessing
from sklearn.pipeline import make_pipeline

from jobs import Json
from tables_data import Table, read

MOST_NATIVE_CATEGORIES = 255


def score_numbers(labels: pd.Series, predictions: np.ndarray) -> Json:
    rmse = float(metrics.root_mean_squared_error(labels, predictions))
    return {"score": rmse, "loss": rmse}


def score_classes(labels: pd.Series, probabilities: pd.DataFrame) -> Json:
    """Macro one-vs-rest AUC, and log loss. The columns are named after the classes."""
    classes = sorted(probabilities.columns)
    areas = [metrics.roc_auc_score(labels == name, probabilities[name]) for name in labels.unique()]
    shares = probabilities[classes].to_numpy(float)
    shares = shares / shares.sum(axis=1, keepdims=True)  # Printing has rounded them.
    loss = metrics.log_loss(labels, shares, labels=classes)
    return {"score": float(np.mean(areas)), "loss": float(loss)}


def linear(table: Table, numbers: list[str], categories: list[str]) -> Any:
    inputs = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), numbers),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), categories),
    )
    if table.has_classes:
        return make_pipeline(inputs, linear_model.LogisticRegression(max_iter=1000))
    # Leave-one-out, the default, needs a dense square matrix as wide as all the ids.
    return make_pipeline(inputs, linear_model.RidgeCV(cv=5))


def boosting(table: Table, numbers: list[str], categories: list[str], train: pd.DataFrame) -> Any:
    codes = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    inputs = compose.make_column_transformer((codes, categories), ("passthrough", numbers))
    is_native = [train[name].nunique() <= MOST_NATIVE_CATEGORIES for name in categories]
    kind = (
        ensemble.HistGradientBoostingClassifier
        if table.has_classes
        else ensemble.HistGradientBoostingRegressor
    )
    trees = kind(categorical_features=is_native + [False] * len(numbers), random_state=1)
    return make_pipeline(inputs, trees)


def measure(table: Table, folder: Path) -> Json:
    train, test = read(folder / "train.csv"), read(folder / "test.csv")
    train_labels, test_labels = train.pop(table.label), test.pop(table.label)
    for rows in (train, test):
        for name in table.dates:
            rows[name] = (pd.to_datetime(rows[name]) - pd.Timestamp(0)).dt.days
    numbers = [name for name in train.select_dtypes("number") if name not in table.ids]
    categories = [name for name in train if name not in numbers]
    models = {
        "constant": dummy.DummyClassifier() if table.has_classes else dummy.DummyRegressor(),
        "linear": linear(table, numbers, categories),
        "boosting": boosting(table, numbers, categories, train),
    }
    scores: Json = {"rows": len(train) + len(test)}
    for name, model in models.items():
        model.fit(train, train_labels)
        if table.has_classes:
            probabilities = pd.DataFrame(model.predict_proba(test), columns=model.classes_)
            scores[name] = score_classes(test_labels, probabilities)
        else:
            scores[name] = score_numbers(test_labels, model.predict(test))
    return scores
