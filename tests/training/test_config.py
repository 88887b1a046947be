import msgspec
import pytest

from sslax.errors import InputError
from sslax.training.config import load_config


def test_the_published_settings():
    for name, lambda_u, flip, pad in [
        ("cifar10", 75, True, 4),
        ("cifar100", 150, True, 4),
        ("svhn", 250, False, 4),
        ("stl10", 50, True, 12),
    ]:
        config = load_config(f"mixmatch_{name}")
        assert (config.data.source, config.steps, config.method.alpha) == (name, 2**20, 0.75)
        assert (config.method.lambda_u, config.augment.flip, config.augment.pad) == (
            lambda_u,
            flip,
            pad,
        )


def test_a_file_extends_a_shipped_config_and_survives_a_round_trip(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('\ufeffextends = "mixmatch_cifar10"\r\n[method]\r\nalpha = 2\r\n', "utf-8")
    config = load_config(path, {"model.widths": [8], "model.name": "mlp"})
    assert (config.method.alpha, config.method.lambda_u, config.model.widths) == (2, 75, (8,))
    path.write_bytes(msgspec.toml.encode(config))
    assert load_config(path) == config


def test_a_table_without_a_name_is_the_default_kind(tmp_path):
    (path := tmp_path / "mine.toml").write_text("[method]\nalpha = 2")
    assert load_config(path).method.alpha == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"method.temprature": 1}, "key 'method.temprature'; did you mean 'temperature'"),
        ({"stepz": 1}, "key 'stepz'; did you mean 'steps'"),
        ({"zzz.a": 1}, "key 'zzz'; choose from steps, seed"),
        ({"method.name": "mixmach"}, "method.name 'mixmach'; did you mean 'mixmatch'"),
        ({"optimizer.name": "lion"}, "optimizer.name = 'lion': choose from adam, sgd"),
        ({"method.temperature": 0}, "method.temperature = 0: expected float > 0"),
        ({"method.alpha": float("nan")}, "method.alpha = nan"),
        ({"method.lambda_u": float("inf")}, "method.lambda_u = inf"),
        ({"steps": 1.5}, "steps = 1.5: expected int"),
        ({"steps.x": 1}, "invalid steps: expected int"),
        ({"seed": -1}, "seed = -1"),
        ({"data": 3}, "data = 3"),
        ({"method": "supervised"}, "method = 'supervised'"),
        ({"data.labels": "most"}, "data.labels = 'most'"),
        ({"model.widths": [8, 0]}, r"model.widths\[1\]"),
        ({"model.name": "wide_resnet", "model.depth": 27}, "4 plus a multiple of 6, not 27"),
    ],
)
def test_mistakes_get_one_line(overrides, message):
    with pytest.raises(InputError, match=message) as caught:
        load_config("mixmatch_digits", overrides)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps = ", "not valid TOML"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "mixmatch_digit"', "did you mean 'mixmatch_digits'"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(path)
