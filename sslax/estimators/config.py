"""Configs that name an estimator. Their `[estimator]` table takes its constructor's parameters."""

import functools
import inspect
import operator
import typing
from types import NoneType, UnionType
from typing import Any

import msgspec
from sklearn.base import BaseEstimator

from sslax import estimators
from sslax.data.split import DataConfig
from sslax.schema import Choice, Natural, Section

ESTIMATORS = {
    "harmonic": estimators.HarmonicClassifier,
    "poisson": estimators.PoissonClassifier,
    "spreading": estimators.LabelSpreadingClassifier,
    "mincut": estimators.MinCutClassifier,
    "spectral": estimators.SpectralClassifier,
    "s3vm": estimators.S3VMClassifier,
    "co_training": estimators.CoTrainingClassifier,
    "co_regularized": estimators.CoRegularizedClassifier,
    "self_training": estimators.SelfTrainingClassifier,
    "gaussian_mixture": estimators.GaussianMixtureClassifier,
    "cluster_then_label": estimators.ClusterThenLabelClassifier,
    "logistic": estimators.LogisticClassifier,
}


def _table(name: str, estimator: type) -> type[msgspec.Struct]:
    """TOML has no None, so a parameter that is None is left out. `seed` is the random state."""
    fields = []
    for key, parameter in inspect.signature(estimator).parameters.items():
        hint, default = parameter.annotation, parameter.default
        union = typing.get_origin(hint) in (UnionType, typing.Union)
        kinds = set(typing.get_args(hint) if union else [hint]) - {NoneType, BaseEstimator}
        if default is None:
            kinds, default = kinds | {msgspec.UnsetType}, msgspec.UNSET
        if key != "random_state":
            fields.append((key, functools.reduce(operator.or_, kinds), default))
    return msgspec.defstruct(name, fields, bases=(Choice,), tag=name, frozen=True)


_TABLES = [_table(name, estimator) for name, estimator in ESTIMATORS.items()]


class EstimatorConfig(Section, frozen=True):
    """Everything that decides the run of an estimator."""

    seed: Natural = 0
    data: DataConfig = DataConfig()
    estimator: functools.reduce(operator.or_, _TABLES) = _TABLES[0]()  # type: ignore[valid-type]

    def build(self) -> Any:
        table: Any = self.estimator
        given = {
            key: value
            for key, value in msgspec.structs.asdict(table).items()
            if value is not msgspec.UNSET
        }
        model = ESTIMATORS[table.name](**given)
        return model.set_params(random_state=self.seed) if hasattr(model, "random_state") else model
