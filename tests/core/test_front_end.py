"""The presets' features, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from quietnode.signals.front_end import FrontEnd

FULL_SCALE = 32767


def features(preset, channels, rate_hz, samples, **more):
    front_end = FrontEnd.plan(channels, {"signal": preset, "rate_hz": rate_hz, **more})
    window = np.rint(samples[: front_end.window]).astype(np.int16)
    found = front_end.in_units(front_end.measure([window], on_cpython=True))[0]
    return dict(zip(front_end.features, found, strict=True))


def machine_noise(seed, window):
    """Three tones of very different strength, over noise."""
    random = np.random.RandomState(seed)
    turns = np.outer(np.arange(window), random.uniform(0.01, 0.49, 3))
    hum = np.sin(2 * np.pi * turns) @ [1, 0.15, 0.02] + random.normal(0, 0.02, window)
    return hum / abs(hum).max()


@pytest.mark.parametrize("level", [1, 0.1, 0.01])
@pytest.mark.parametrize("window", [64, 256, 512, 1024])
def test_vibration_matches_scipy(level, window):
    for seed in range(8):
        samples = np.rint(level * FULL_SCALE * machine_noise(seed, window))
        found = features("vibration", "x", window, samples, window=window)
        centred = samples - samples.mean()
        assert found.pop("rms") == pytest.approx(centred.std(), rel=0.001, abs=0.1)
        assert found.pop("crest") == pytest.approx(abs(centred).max() / centred.std(), abs=0.02)
        assert found.pop("kurtosis") == pytest.approx(
            stats.kurtosis(samples, fisher=False), abs=0.02
        )
        # At a rate of one window a second, a bin is a hertz.
        _, power = signal.periodogram(samples, window, "hann")
        edges = [map(int, name[3:-2].split("_")) for name in found]
        expected = 10 * np.log10([power[slice(*edge)].sum() for edge in edges])
        is_heard = expected > expected.max() - 40
        assert abs(list(found.values()) - expected)[is_heard].max() <= 0.5


@given(st.integers(0, 2**32 - 1), st.floats(0.01, 1))
def test_motion_gives_the_axes_means_and_correlations(seed, level):
    random = np.random.RandomState(seed)
    axes = random.normal(size=(128, 3)) @ (random.normal(size=(3, 3)) + np.eye(3)) + [3, 0, -1]
    axes = np.rint(axes * level * FULL_SCALE / abs(axes).max())
    found = features("motion", "xyz", 50, axes)
    assert [found[f"{axis}_mean"] for axis in "xyz"] == pytest.approx(axes.mean(0), abs=0.1)
    pairs = [found[f"{a}_{b}_correlation"] for a, b in ("xy", "xz", "yz")]
    assert pairs == pytest.approx(np.corrcoef(axes.T)[np.triu_indices(3, 1)], abs=0.005)


@pytest.mark.parametrize("level", [1, 0.1, 0.01])
@pytest.mark.parametrize("hertz", [49, 49.5, 50, 50.3, 51, 59, 60, 60.4, 61])
@pytest.mark.parametrize("rate_hz", [1920, 6400])
def test_mains_matches_the_textbook_off_its_nominal_frequency(level, hertz, rate_hz):
    for start, lag in ((0, 0.6), (1.3, -1), (4, 2.5)):
        phase = 2 * np.pi * hertz * np.arange(1024) / rate_hz + start
        volts = 0.9 * np.sin(phase) + 0.04 * np.sin(5 * phase)
        amps = 0.7 * np.sin(phase - lag) + 0.2 * np.sin(3 * phase + 1)
        peak = level * FULL_SCALE
        found = features(
            "mains", "vi", rate_hz, peak * np.c_[volts, amps], fundamental_hz=round(hertz, -1)
        )
        v_rms, i_rms = np.hypot(0.9, 0.04) / 2**0.5, np.hypot(0.7, 0.2) / 2**0.5
        levels = {"voltage_rms": v_rms, "voltage_rms_min": v_rms, "voltage_rms_max": v_rms}
        levels |= {"current_rms": i_rms, "current_h3": 0.2 / 2**0.5, "current_h5": 0}
        powers = {"real": 0.315 * np.cos(lag), "reactive": 0.315 * np.sin(lag)}
        powers["apparent"] = v_rms * i_rms
        # Of the signal's own scale, which is stricter than of full scale.
        for name, value in levels.items():
            assert found[name] / peak == pytest.approx(value, abs=0.005), name
        for name, value in powers.items():
            assert found[f"{name}_power"] / peak**2 == pytest.approx(value, abs=0.005), name
        assert found["power_factor"] == pytest.approx(powers["real"] / v_rms / i_rms, abs=0.005)
        assert found["current_thd_percent"] == pytest.approx(100 * 0.2 / 0.7, abs=0.7)
        assert found["frequency"] == pytest.approx(hertz, abs=0.05)


def test_a_dip_in_part_of_a_window_shows_in_the_lowest_cycle():
    moments = np.arange(128)
    volts = 10_000 * np.sin(moments * np.pi / 16) * np.where(abs(moments - 64) < 26, 0.6, 1)
    found = features("mains", "v", 1600, volts)
    extremes = found["voltage_rms_min"], found["voltage_rms_max"]
    assert extremes == pytest.approx((6000 / 2**0.5, 10_000 / 2**0.5), rel=0.01)


@pytest.mark.parametrize("preset", ["vibration", "motion", "mains"])
def test_a_dead_sensor_has_no_level(preset):
    found = features(preset, "vi", 1600, np.full((1024, 2), 1234))
    assert {value for name, value in found.items() if "rms" in name} == {0}
