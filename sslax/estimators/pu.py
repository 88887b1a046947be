"""A classifier from positive and unlabeled rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from sslax.data.dataset import UNLABELED, Dataset
from sslax.estimators.inputs import SemiSupervisedClassifier
from sslax.training import experiment
from sslax.training.config import load_config


class PUClassifier(SemiSupervisedClassifier):
    """Trains a network on the nnPU risk. In `y`, 1 is positive and 0 is unlabeled.

    The labeled positives must be a random sample of all positives.

    Args:
        prior: The share of positives among the unlabeled rows. By default it is estimated.
        hidden: The widths of the hidden layers. With none, the model is linear.
        steps: The number of training steps.
        learning_rate: Adam's, at the start of a cosine decay.
        non_negative: False minimises the unbiased risk, uPU, instead.
        random_state: The seed.

    Attributes:
        prior_: The prior given or estimated.
    """

    def __init__(
        self,
        prior: float | None = None,
        *,
        hidden: tuple[int, ...] = (256, 256),
        steps: int = 2000,
        learning_rate: float = 1e-3,
        non_negative: bool = True,
        random_state: int = 0,
    ) -> None:
        self.prior = prior
        self.hidden = hidden
        self.steps = steps
        self.learning_rate = learning_rate
        self.non_negative = non_negative
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learns to tell positives from the negatives that hide among the unlabeled rows."""
        x, marks = self._check_features(X, reset=True), column_or_1d(y, warn=True)
        if (found := set(marks.tolist())) != {0, 1} or len(marks) != len(x):
            raise ValueError(
                f"y must give each of the {len(x)} rows 1 (positive) or 0 (unlabeled), and hold "
                f"both; got {len(marks)} labels, with the values {sorted(found, key=str)[:5]}."
            )
        settings = {
            "steps": self.steps,
            "eval_every": self.steps,
            "seed": self.random_state,
            "data.labels": "all",
            "method.prior": "estimate" if self.prior is None else self.prior,
            "method.non_negative": self.non_negative,
            "model.widths": self.hidden,
            "optimizer.learning_rate": self.learning_rate,
            "loop.progress": False,
        }
        config = load_config(
            "nnpu_table", {key: np.asarray(value).tolist() for key, value in settings.items()}
        )
        labels = np.where(marks == 1, 1, UNLABELED).astype(np.int32)
        dataset = Dataset(x, labels, x[:0], labels[:0], ("0", "1"))
        self.model_ = experiment.run(config, dataset, None)
        self.classes_, self.prior_ = np.arange(2), float(self.model_.state.buffers["prior"])
        self._set_transduction(self.model_.predict_proba(x), labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns the probabilities of negative and positive. They are sharp, not calibrated."""
        x = self._read_queries(X)
        return self.model_.predict_proba(x).astype(np.float64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_class = False
        return tags
