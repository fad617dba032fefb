"""The guide to fine-tuning runs with the published models that it names."""

from conftest import ROOT
from manual_commands import models_of, run_commands


def test_the_commands_run(published, tmp_path):
    page = ROOT / "docs/fine-tuning.md"
    (tmp_path / "hub").mkdir()
    for name in models_of(page):
        (tmp_path / "hub" / name.split("/")[-1]).symlink_to(published(name))
    run_commands(page, tmp_path)
    assert (tmp_path / "bart-tuned/model.h5").is_file()
