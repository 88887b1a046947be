"""SSLAX_KILLS=50 gives the long version of the test of random kills."""

import json
import os
import random
import shutil
import signal
import sys
import time

import pytest

from sslax.cli.main import main
from sslax.training import memory
from sslax.training.folder import saved_steps

KILLS = int(os.environ.get("SSLAX_KILLS", 3))
STEPS = 320 * KILLS
# So frequent that the run spends most of its time saving.
LENGTH = f"--steps {STEPS} --eval_every 32"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs the limits of Linux")


@pytest.fixture(scope="module", autouse=True)
def unbroken(runs):
    runs.finish(runs.start("unbroken", LENGTH), timeout=None)


def newest(folder):
    return max(saved_steps(folder / "checkpoints"), default=0)


def test_kills_at_random_moments_lose_nothing_and_change_nothing(runs):
    folder, chance, saved = runs.root / "killed", random.Random(0), 0
    for kill in range(KILLS):
        process = runs.start("killed", LENGTH)
        if kill % 5 == 0:  # While it starts, restores or compiles.
            time.sleep(chance.uniform(0, 3))
        else:
            runs.wait_for(process, lambda saved=saved: newest(folder) > saved)
            time.sleep(chance.uniform(0, 0.1))
        process.kill()
        runs.finish(process, -signal.SIGKILL)
        assert newest(folder) >= saved
        saved = newest(folder)
    with (folder / "metrics.jsonl").open("a") as log:
        log.write('{"step": 9')
    assert "damaged" not in runs.finish(runs.start("killed", LENGTH), timeout=None)
    assert json.loads((folder / "summary.json").read_text())["resumed_from_step"] == saved > 0
    runs.assert_same("killed", "unbroken")


def test_a_second_run_in_a_folder_and_then_a_full_disk_harm_nothing(runs):
    folder = runs.root / "full"
    first = runs.start("full", LENGTH)
    runs.wait_for(first, lambda: newest(folder))
    first.send_signal(signal.SIGSTOP)
    assert "another process is training" in runs.finish(runs.start("full", LENGTH), 2)
    first.kill()
    first.wait()

    # A limit on the size of files fails a write part of the way through, as a full disk does.
    saved, limited = newest(folder), ["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh"]
    printed = runs.finish(runs.start("full", LENGTH, launcher=limited), 1)
    assert "Traceback" not in printed
    assert printed.splitlines()[-1].startswith("sslax: error: could not save a checkpoint")
    assert f"(File too large); that of step {saved} is kept" in printed
    runs.finish(runs.start("full", LENGTH), timeout=None)
    runs.assert_same("full", "unbroken")


def truncate(files):
    for file in filter(os.path.isfile, files):
        os.truncate(file, file.stat().st_size // 2)


@pytest.mark.parametrize("part", ["**/*", "**/d/*", "record/*"])
def test_a_truncated_checkpoint_gives_way_to_the_one_before(runs, tmp_path, capsys, part):
    shutil.copytree(runs.root / "unbroken", folder := tmp_path / "run")
    truncate((folder / f"checkpoints/{STEPS}").glob(part))
    with pytest.warns(UserWarning, match=f"going back to step|using step {STEPS - 32:,}") as heard:
        assert main(["export", str(folder)]) == 0
    assert f"{STEPS} is damaged" in str(heard[0].message)

    truncate((folder / f"checkpoints/{STEPS - 32}").glob(part))
    assert main(["train", str(folder / "config.toml"), "--out", str(folder)]) == 2
    assert "no older one is whole" in capsys.readouterr().err
    assert saved_steps(folder / "checkpoints") == [STEPS, STEPS - 32]


def test_training_again_mends_a_truncated_last_checkpoint(runs):
    shutil.copytree(runs.root / "unbroken", folder := runs.root / "truncated")
    truncate((folder / f"checkpoints/{STEPS}").glob("**/d/*"))
    printed = runs.finish(runs.start("truncated", LENGTH))
    assert f"going back to step {STEPS - 32:,}" in printed
    assert "Traceback" not in printed
    assert len(list((folder / "damaged").iterdir())) == 1
    runs.assert_same("truncated", "unbroken")


@linux_only
def test_a_step_too_large_for_memory_is_refused_and_the_folder_stays_free(
    tmp_path, monkeypatch, capsys
):
    (tmp_path / "memory.max").write_text(f"{2**24}\n")  # As in a container.
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    command = ["train", "mixmatch_digits", "--steps", "2", "--out", str(tmp_path / "run")]
    assert main([*command, "--method.batch_size", "100000"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("sslax: error: out of memory: training needs")
    assert "lower method.batch_size" in line
    assert main(command) == 0


@linux_only
def test_an_allocation_that_fails_gets_one_line(runs):
    limited = ["sh", "-c", 'ulimit -d 3000000 && exec "$@"', "sh"]  # As a scheduler might.
    process = runs.start("large", "--model.widths 2000000 --steps 2", launcher=limited)
    printed = runs.finish(process, 1, timeout=90)
    assert printed.splitlines()[-1].startswith("sslax: error: out of memory")
    assert "Traceback" not in printed
