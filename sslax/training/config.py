"""The settings of a training run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from sslax.data.split import DataConfig
from sslax.errors import InputError
from sslax.methods.augmentation import AugmentConfig, StrongAugmentConfig
from sslax.methods.mixmatch import MixMatch
from sslax.methods.optimizer import OptimizerConfig
from sslax.methods.registry import MethodConfig
from sslax.models.config import MLPConfig, ModelConfig
from sslax.schema import Count, Natural, Positive, Section
from sslax.training.tables import parse, read_table


class LoopConfig(Section, frozen=True):
    """Housekeeping, which may change between a run and its resumption."""

    steps_per_dispatch: Count | Literal["auto"] = "auto"
    stream: bool | Literal["auto"] = "auto"
    checkpoint_seconds: Positive = 60.0
    progress: bool = True
    tensorboard: bool = False


class Config(Section, frozen=True):
    """Everything that decides a training run."""

    steps: Count = 4096
    seed: Natural = 0
    eval_every: Count = 1024
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    data: DataConfig = DataConfig()
    method: MethodConfig = MixMatch()
    model: ModelConfig = MLPConfig()
    augment: AugmentConfig = AugmentConfig()
    strong_augment: StrongAugmentConfig = StrongAugmentConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    loop: LoopConfig = LoopConfig()


def load_config(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """Reads a config file or a shipped config, and applies overrides by dotted key.

    Example:
        >>> load_config("mixmatch_digits", {"method.temperature": 1.0}).method.temperature
        1.0
    """
    table = read_table(name, overrides)
    if "estimator" in table:
        raise InputError(
            f"{name} names an estimator, which has no training step; use `sslax train`"
        )
    return parse(table, Config)
