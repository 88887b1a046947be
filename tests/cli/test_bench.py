import json

import pytest

from sslax.cli.main import main


def test_bench_counts_the_arithmetic_and_writes_a_trace(tmp_path, capsys):
    size = ["--model.widths", "8", "--loop.steps_per_dispatch", "2", "--seconds", "0"]
    assert main(["bench", "mixmatch_mnist", *size, "--json", "--trace", str(tmp_path)]) == 0
    figures = json.loads(capsys.readouterr().out)
    # 128 rows are guessed. 192 go forward and backward, with no gradient for the input.
    assert figures["flops_per_step"] == 2 * (784 * 8 * (128 + 2 * 192) + 8 * 10 * (128 + 3 * 192))
    assert figures["images_per_second"] == pytest.approx(128_000 / figures["step_ms"])
    assert figures["peak_memory_bytes"] > 10**7
    assert list(tmp_path.rglob("*.xplane.pb"))
