"""Learning in the field must neither absorb a fault nor forget what was loaded."""

import numpy as np
import pytest

from quietnode import NodeFile, Options, TrainedModel, from_arrays, train
from quietnode.native import core_module
from rig import ROWS, Rig
from studies import tasks

Classifier = core_module("quietcore.classifier").Classifier
DAY = 1440


@pytest.mark.parametrize(
    "options", [Options(), Options(smoothing=1), Options(model="alm"), Options(map=(4, 4))]
)
def test_a_fault_that_grows_for_a_month_is_not_absorbed_even_across_saves(options, tmp_path):
    random, is_labelled = np.random.RandomState(0), options.map or options.model != "som"
    is_on = np.arange(1000) // 50 % 2
    data = from_arrays(
        100 * is_on[:, None] + random.normal(size=(1000, 2)), is_on if is_labelled else None
    )
    growing = from_arrays(
        np.outer(np.linspace(0, 80, 30 * DAY), [1, 0]) + random.normal(size=(30 * DAY, 2))
    )
    model, path = train(data, data, options).model, tmp_path / "model.qnm"
    model.save(path)
    too_late = np.argmax(model.predict(growing).novelty > 3)
    for sample, row in enumerate(growing.values[:too_late].tolist()):
        if sample % 360 == 0:
            node = Classifier.open(path, learn=True)
        alarm = node.learn(row, "0" if options.model == "alm" else None).unfamiliar
        if sample % 360 == 359:
            node.save()
    assert alarm
    assert TrainedModel.open(path).state[:-6] != model.state[:-6]


def accuracy_after(name, options, chosen, samples, tmp_path):
    """Before and after it learns the training rows of one class, or all of them without labels."""
    ((data, test),) = tasks.splits(name)
    outcome, path = train(data, test, options), tmp_path / "model.qnm"
    outcome.model.save(path)
    rows = (data.values[data.labels == chosen] if chosen else data.values).tolist()
    node = Classifier.open(path, learn=True)
    for sample in range(samples):
        node.learn(rows[sample % len(rows)], chosen)
    node.save()
    later = TrainedModel.open(path)
    assert later.core.step > outcome.model.core.step
    return outcome.score["accuracy"], np.mean(later.predict(test).values == test.labels)


def test_a_month_without_labels_does_not_wear_a_classifier_down(public_data, tmp_path):
    before, after = accuracy_after("wall_robot", Options(), None, 30 * DAY, tmp_path)
    assert after >= before - 0.01


@pytest.mark.parametrize("chosen", ["0", "1"])
@pytest.mark.parametrize("model", ["linear", "alm"])
def test_a_week_of_one_class_does_not_erase_the_other(public_data, tmp_path, model, chosen):
    before, after = accuracy_after("occupancy", Options(model=model), chosen, 7 * DAY, tmp_path)
    assert after >= before - 0.05


def test_a_node_that_reboots_every_five_hours_keeps_most_of_what_it_learns(tmp_path):
    rig = Rig(tmp_path, learn=True, period=60)
    for _ in range(2):
        rig.line(300, [ROWS["idle"]])
        rig.node.power_cycle()
    assert NodeFile.open(rig.flash / "quietnode.model").model.core.step > rig.model.core.step + 300
