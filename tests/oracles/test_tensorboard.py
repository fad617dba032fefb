"""The real TensorBoard finds in a run's event files what metrics.jsonl holds, each step once."""

import json
import shutil
import struct
import subprocess
import sys
import time
import urllib.request

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def logged(run, key):
    steps = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [(step["step"], *struct.unpack("f", struct.pack("f", step[key]))) for step in steps if key in step]


@pytest.fixture
def resume(heddle, small, tmp_path):
    """Trains to step 9, and gives what then goes on from step 6 with another rate."""
    train = ["train", *small, "--out", tmp_path / "run", "--checkpoint.every", 3, "--valid.every", 3]
    heddle(*train, "--train.steps", 9)

    def go_on(last=8):
        shutil.rmtree(tmp_path / "run/checkpoints/step-9")
        heddle(*train, "--train.steps", last, "--train.learning-rate", 0.02, "--allow-changes")

    return go_on


@pytest.mark.parametrize("last", [6, 8, 12])
def test_every_number_of_the_log_is_a_scalar_before_and_after_a_resume(resume, tmp_path, last):
    run = tmp_path / "run"
    watching = EventAccumulator(str(run)).Reload()
    assert [event.step for event in watching.Scalars("losses/loss")] == list(range(1, 10))
    resume(last)
    keys = set(json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])) - {"step"}
    for reader in [watching.Reload(), EventAccumulator(str(run), purge_orphaned_data=False).Reload()]:
        tags = reader.Tags()["scalars"]
        assert sorted(tag.partition("/")[2] for tag in tags) == sorted(keys)
        for tag in tags:
            points = [(event.step, event.value) for event in reader.Scalars(tag)]
            assert points == logged(run, tag.partition("/")[2])


def test_the_losses_come_first_and_a_bleu_names_its_tokeniser(heddle, small, tmp_path):
    heddle("train", *small, "--out", tmp_path, "--train.steps", 1, "--valid.bleu", "--valid.beam", 1)
    tags = sorted(EventAccumulator(str(tmp_path)).Reload().Tags()["scalars"])
    assert tags[:3] == ["losses/loss", "losses/nll", "losses/valid_nll"]
    assert [tag for tag in tags if "scores/" in tag] == ["scores/valid_bleu_char", "scores/valid_chrf"]


def test_a_classifier_has_its_accuracy_among_the_scores(heddle, small, tmp_path):
    (tmp_path / "table.csv").write_text("text,label\n" + "".join(f"ba {i},{i % 3}\n" for i in range(40)))
    table = ["--train-labelled", tmp_path / "table.csv", "--hold-out", 4]
    heddle("prepare", *table, "--vocab", small[1], "--out", tmp_path / "data")
    heddle("train", *small[2:], "--data", tmp_path / "data", "--out", tmp_path / "run", "--train.steps", 1)
    events = EventAccumulator(str(tmp_path / "run")).Reload()
    for key in ("valid_accuracy", "valid_macro_f1"):
        assert [(event.step, event.value) for event in events.Scalars(f"scores/{key}")] == logged(
            tmp_path / "run", key
        )


def test_a_server_that_is_watching_follows_a_resume(resume, tmp_path):
    options = ["--logdir", tmp_path, "--host", "127.0.0.1", "--port", "0", "--reload_interval", "1"]
    command = [sys.executable, "-m", "tensorboard.main", *options]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8")
    try:
        address = next(
            word for line in server.stderr for word in line.split() if word.startswith("http://127.")
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def wait_for_the_log():
            served = None
            for _ in range(600):
                scalars = address + "data/plugin/scalars/"
                if "optimizer/lr" in json.load(direct.open(scalars + "tags")).get("run", {}):
                    points = json.load(direct.open(scalars + "scalars?run=run&tag=optimizer/lr"))
                    served = [(step, pytest.approx(value)) for _, step, value in points]
                if served == logged(tmp_path / "run", "lr"):
                    break
                time.sleep(0.1)
            assert served == logged(tmp_path / "run", "lr")

        wait_for_the_log()
        resume()
        wait_for_the_log()
    finally:
        server.terminate()
        server.communicate()
