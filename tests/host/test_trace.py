"""Meter traces whose integrals are known exactly."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from quietnode.energy.trace import integrate
from quietnode.errors import InputError

NORDIC = "Timestamp(ms),Current(uA)"
#: At 1 kHz: 900 ms asleep at 10 µA, 80 ms computing at 20 mA, 20 ms transmitting at 100 mA.
CYCLE = [(10, "00000000")] * 900 + [(20_000, "10000000")] * 80 + [(100_000, "11000000")] * 20
CYCLE_COULOMBS = 9e-6 + 1.6e-3 + 2e-3
STATISTICS = "#time,current,voltage,power,charge,energy\n"


@pytest.fixture
def save(tmp_path):
    def save(text):
        path = tmp_path / "trace.csv"
        path.write_text(text)
        return path

    return save


def nordic(samples, heading="D0-D7", inputs=str):
    rows = (f"{ms},{ua:.3f},{inputs(bits)}\n" for ms, (ua, bits) in enumerate(samples))
    return f"{NORDIC},{heading}\n" + "".join(rows)


FORMS = {
    "packed": nordic(CYCLE),
    "columns": nordic(CYCLE, "D0,D1,D2,D3,D4,D5,D6,D7", ",".join),
    "saved by a spreadsheet": nordic(CYCLE, inputs=int).replace(",", ";").replace(".", ","),
    "thousands separators": nordic(CYCLE)
    .replace(",", ";")
    .replace(".", ",")
    .replace("000,", ".000,"),
    "title and blank lines": "Bench 2\n" + nordic(CYCLE).replace("\n", "\r\n\r\n"),
    "cut short": nordic(CYCLE) + "1000,10",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_duty_cycle_splits_by_marker(save, form):
    trace = integrate(save(FORMS[form]), 3.0)
    assert (trace.meter, trace.voltage) == ("Nordic Power Profiler", 3.0)
    assert (trace.seconds, trace.joules) == approx((1, 3 * CYCLE_COULOMBS))
    assert trace.mean_ma == approx(3.609)
    assert {name: (p.seconds, p.joules, p.mean_ma) for name, p in trace.phases.items()} == {
        "sleep": approx((0.9, 27e-6, 0.01)),
        "compute": approx((0.08, 4.8e-3, 20)),
        "transmit": approx((0.02, 6e-3, 100)),
    }


def test_a_long_trace_loses_no_sample(save):
    trace = integrate(save(nordic(CYCLE * 45)), 3.0)
    assert (trace.samples, trace.notes) == (45_000, ())
    assert trace.coulombs == approx(45 * CYCLE_COULOMBS, rel=1e-9)


def test_half_a_sine(save):
    rows = (f"{n / 100},{1e4 * math.sin(math.pi * n / 1000):.3f}\n" for n in range(1000))
    trace = integrate(save(NORDIC + "\n" + "".join(rows)), 3.3)
    assert (trace.mean_ma, trace.phases) == (approx(20 / math.pi, rel=1e-5), {})


def test_other_channels(save):
    path = save(nordic(CYCLE, inputs=lambda bits: bits[::-1]))
    assert integrate(path, 3.0).phases == {}
    phases = integrate(path, 3.0, compute_channel=7, transmit_channel=6).phases
    assert phases["transmit"].seconds == approx(0.02)


def test_an_input_stuck_high_is_no_marker(save):
    trace = integrate(save(nordic(CYCLE, inputs=lambda bits: bits[0] + "1000000")), 3.0)
    assert (trace.phases["compute"].seconds, trace.phases["transmit"].seconds) == approx((0.1, 0))
    assert "always high" in trace.notes[0]


def test_a_spike_is_not_stretched_over_a_hole(save):
    trace = integrate(save(NORDIC + "\n0,0\n1,0\n2,1000\n5000,0\n5001,0\n"), 1.0)
    assert (trace.seconds, trace.coulombs) == approx((0.005, 1e-6))
    assert "without samples" in trace.notes[0]


@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.text("01X-", min_size=8, max_size=8)), min_size=2)
)
def test_phases_add_up_to_the_whole(tmp_path_factory, samples):
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_text(nordic([(0, "00000000"), (0, "11000000"), *samples]))
    trace = integrate(path, 2.0)
    assert trace.joules == approx(2e-9 * sum(ua for ua, _ in samples))
    assert sum(phase.joules for phase in trace.phases.values()) == approx(trace.joules)


@pytest.mark.parametrize(
    "rows",
    [
        "0.0,9,3,27,0,0\n0.5,0.1,3,0.3,0.05,0.15\n1.0,0.3,3,0.9,0.2,0.6\n",
        "0.0,9,3,27,0,0\n1.0,0.3,3,0.9,0.2,0.6\n",
        "0.0,9,3,27,5,15\n0.5,0.1,3,0.3,0,0\n1.0,0.3,3,0.9,0.15,0.45\n",
        "0.0,9,3,27,0,0\n0.5,0.1,3,0.3,0.05,0.15\n1.0,0.3,3,0.9,0.2,6",
        "20240301T100000.0Z,9,3,27,0,0\n20240301T100001.0Z,0.2,3,0.6,0.2,0.6\n",
    ],
    ids=["whole", "row lost", "totals cleared", "cut in an exponent", "utc"],
)
def test_joulescope_statistics(save, rows):
    trace = integrate(save(STATISTICS + rows), None)
    assert (trace.seconds, trace.coulombs, trace.joules, trace.voltage) == approx((1, 0.2, 0.6, 3))
    assert trace.meter == "Joulescope"


def test_a_measured_voltage_wins(save):
    trace = integrate(save("# time,JS220-1.i,JS220-1.v\n0,0.1,3\n1,0.2,4\n"), 5.0)
    assert (trace.joules, trace.voltage) == approx((1.1, 3.5))
    assert "--voltage is ignored" in trace.notes[0]


@pytest.mark.parametrize(
    ("text", "voltage", "message"),
    [
        (NORDIC + "\n0,1\n1,1\n", None, "--voltage 3.3"),
        (NORDIC + "\n0,1\n1,1\n", 3300, "give volts"),
        (NORDIC + "\n0,1\n1,1\n", math.nan, "give volts"),
        (NORDIC + "\n0,1\n1,1\n0,1\n", 3, "line 4: time goes backwards"),
        (NORDIC + "\n0,1\n1,1\n" + "x,y\n" * 5, 3, "not samples, the first at line 4"),
        (NORDIC + "\n", 3, "no samples"),
        (NORDIC + "\n\n", 3, "no samples"),
        ("Timestamp,Current\n0,1\n1,1\n", 3, "unit of 'timestamp'"),
        ("amps,label\n1,on\n", 3, "no header with time and current"),
    ],
)
def test_bad_traces(save, text, voltage, message):
    with pytest.raises(InputError, match=message):
        integrate(save(text), voltage)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_trace_is_decoded_like_a_data_file(tmp_path, encoding):
    (tmp_path / "trace.csv").write_text(nordic(CYCLE * 9).replace("uA", "µA"), encoding)
    assert integrate(tmp_path / "trace.csv", 3.0).coulombs == approx(9 * CYCLE_COULOMBS)


@pytest.mark.parametrize(
    "heading",
    [
        "time_ms,current_mA",
        "Time / ms,Current / mA",
        "t (ms),I (mA)",
        "time in ms,current in mA",
        '"Timestamp (ms)","Arc Main Current (mA)"',
    ],
)
def test_units_in_other_meters_headings(save, heading):
    trace = integrate(save(heading + "\n0,2\n500,2\n"), 3.0)
    assert (trace.meter, trace.joules) == ("current meter", approx(0.006))


@pytest.mark.parametrize("heading", ["time_sec,current_amps", "Time (seconds),Current (Amperes)"])
def test_units_that_are_spelled_out(save, heading):
    assert integrate(save(heading + "\n0,2\n1,2\n"), 3.0).joules == approx(12)


def test_dates_need_no_unit(save):
    text = "time,current (mA)\n2025-03-04T09:15:02,2\n2025-03-04T09:15:03,2\n"
    assert integrate(save(text), 3.0).joules == approx(0.012)


@pytest.mark.parametrize("heading", ["time,current,voltage", "time,current_mA,voltage_V"])
def test_no_unit_is_assumed(save, heading):
    with pytest.raises(InputError, match="give the units"):
        integrate(save(heading + "\n0,2,3\n500,2,3\n"))


def test_a_current_beyond_the_meters_range_is_noted(save):
    assert not integrate(save(f"{NORDIC}\n0,400\n1,900000\n"), 3.0).notes
    assert "10.4 A" in integrate(save(f"{NORDIC}\n0,400\n1,10391629\n"), 3.0).notes[0]
