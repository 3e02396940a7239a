"""One seed of a few public sets. `make reproduce` runs them all."""

import os
import subprocess
import sys

import pytest

from studies import tasks


@pytest.fixture
def clean(public_data):
    return public_data / "clean"


def test_nilm_on_sim(cli, clean):
    summary = cli(
        "run", clean / "nilm_lab.train.csv", "--test", clean / "nilm_lab.test.csv", "--json"
    ).json
    assert summary["accuracy"] >= 0.975
    assert summary["parity"]["mismatches"] == 0


def test_occupancy_as_saved_gives_the_clean_files_model(cli, clean, public_data):
    saved = public_data / "as-saved"
    one = cli("train", saved / "datatraining.txt", "--test", saved / "datatest2.txt", "--json").json
    other = cli(
        "train", clean / "occupancy.train.csv", "--test", clean / "occupancy.week.csv", "--json"
    ).json
    assert one["model"]["sha256"] == other["model"]["sha256"]
    assert one["accuracy"] == other["accuracy"] >= 0.92
    assert one["left_out"]["date"] == "timestamp"


def test_the_alm_fits_the_power_plant(cli, clean):
    arguments = (clean / "ccpp.train.csv", "--test", clean / "ccpp.test.csv", "--model", "alm")
    assert cli("train", *arguments, "--json").json["fvu"] <= 0.06


def test_novelty_finds_the_indoor_event(public_data):
    assert tasks.novelty_auc(public_data, "indoor_moteid1", "som", seed=0) >= 0.99


def test_absent_data_fails_in_ci(tmp_path):
    command = [sys.executable, "-m", "pytest", f"{__file__}::test_nilm_on_sim"]
    absent = {"CI": "true", "QUIETNODE_DATA": str(tmp_path / "absent")}
    done = subprocess.run(command, env=os.environ | absent, capture_output=True, text=True)
    assert (done.returncode, "public data sets" in done.stdout) == (1, True)


def test_the_occupancy_week_reaches_the_station_whole(cli, clean, tmp_path):
    cli("train", clean / "occupancy.train.csv", "--save", tmp_path / "model.qnm")
    field = cli(
        "simulate", clean / "occupancy.week.csv", "--load", tmp_path / "model.qnm", "--json"
    ).json["field"]
    assert (field["samples"], field["wrong_samples"]) == (9752, 0)


@pytest.mark.parametrize(
    ("name", "key", "least"),
    [
        ("overlap", "accuracy", 0.47),
        ("many-classes", "accuracy", 0.98),
        ("watts", "accuracy", 0.99),
        ("rare", "balanced_accuracy", 0.99),
    ],
)
def test_the_default_map_learns_the_hard_tables(cli, public_data, name, key, least):
    assert cli("train", public_data / "hard" / f"{name}.csv", "--json").json[key] >= least
