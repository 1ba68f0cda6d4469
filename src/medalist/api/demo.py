"""A small real competition, made from the Wisconsin breast cancer data that ships with scikit-learn."""

from pathlib import Path

import numpy as np
import polars as pl

from medalist.errors import InputError
from medalist.metrics import scores


def write_demo(folder: Path) -> np.ndarray:
    """Write the download, and return the test rows' answers, which it holds back."""
    if folder.exists():
        raise InputError(f"--save: {folder} already exists. Name a new folder.")
    from sklearn.datasets import load_breast_cancer

    cancer = load_breast_cancer()
    table = pl.DataFrame(cancer.data, schema=cancer.feature_names.tolist()).with_row_index("id")
    table = table.with_columns(malignant=1 - cancer.target).sample(fraction=1, shuffle=True, seed=0)
    train, test = table[:400], table[400:]
    folder.mkdir(parents=True)
    train.write_csv(folder / "train.csv")
    test.drop("malignant").write_csv(folder / "test.csv")
    test.select("id", malignant=0.5).write_csv(folder / "sample_submission.csv")
    return test["malignant"].to_numpy()


def grade_demo(submission: Path, answers: np.ndarray) -> float:
    chances = pl.read_csv(submission)["malignant"].to_numpy()
    return scores.auc(answers, np.column_stack([1 - chances, chances]), np.ones(len(answers)))
