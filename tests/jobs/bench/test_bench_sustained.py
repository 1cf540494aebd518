"""`bench --sustain`. There is no battery: a script stands in for Android's `dumpsys`."""

import dataclasses
import json
import re

import pytest

from tests.support.families import InProcess, converted
from vlmhost.adb import sensors
from vlmhost.adb.sensors import Sensors
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.jobs.bench import energy, heat, timeline
from vlmhost.jobs.bench.measure import Benchmark, Workload
from vlmhost.protocol import Encoded
from vlmhost.runner.client import Runner

BATTERY = """Current Battery Service state:
  AC powered: false
  USB powered: {usb}
  Wireless powered: false
  Max charging current: 0
  Max charging voltage: 0
  Charge counter: {charge}
  status: 3
  health: 2
  present: true
  level: {level}
  scale: 100
  voltage: 4000
  temperature: 312
  technology: Li-ion
"""
THERMAL = """IsStatusOverride: false
Thermal Status: {status}
Cached temperatures:
\tTemperature{{mValue=99.0, mType=3, mName=skin, mStatus=0}}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{{mValue=61.25, mType=0, mName=BIG, mStatus=0}}
\tTemperature{{mValue=55.0, mType=0, mName=LITTLE, mStatus=0}}
\tTemperature{{mValue=-3.4028235E38, mType=0, mName=MID, mStatus=0}}
\tTemperature{{mValue={skin}.5, mType=3, mName=skin, mStatus=0}}
\tTemperature{{mValue=4100.0, mType=6, mName=vbat, mStatus=0}}
Current cooling devices from HAL:
\tCoolingDevice{{mValue=70, mType=3, mName=fan}}
"""
DUMP = (BATTERY + THERMAL).format(usb="false", charge=3000000, level=80, status=1, skin=35)
ON_BATTERY = Sensors(31.2, 35.5, 61.2, 1, 80, 3000000, 4000, plugged=False, frozen=False)
QUICK = ["--backend=cpu", "--threads=1", "--max-tokens=2", "--sustain=0.001"]


def stand_in(phone, usb="false", charge="3000000 - n / 3 * 60", level=80, status=0, skin="30 + n"):
    """The values are sums in `n`, which counts how often the state was renewed.

    Renewing takes a little time, which keeps the power below what is plausible on any machine.
    """
    sums = {"charge": charge, "level": level, "status": status, "skin": skin}
    values = {name: f"$(({each}))" for name, each in sums.items()}
    (phone.tmp / "n").write_text("0")
    phone.install(
        "dumpsys",
        f"""read n </data/local/tmp/n
        case "$*" in
        "battery get -f counter") echo $((n + 1)) >/data/local/tmp/n; echo 1; sleep 0.01;;
        battery) echo "{BATTERY.format(usb=usb, **values)}";;
        thermalservice) echo "{THERMAL.format(**values)}";;
        esac""",
    )


def test_energy_and_heat_on_a_phone(rig, phone, model, tmp_path):
    stand_in(phone, status="n / 8")
    out = tmp_path / "out.json"
    done = rig.vlmhost("bench", "-m", model, *QUICK, "--runs=18", "--out", out).ok()
    (result,) = json.loads(out.read_text())["results"]
    assert result["figures"]["energy_j"]["median"] == 0.29  # 20 µAh at 4 V
    assert result["sustained"]["energy"]["answers"] == 12  # from the first step to the last
    samples = result["sustained"]["samples"]
    assert [each["skin_c"] for each in samples] == [33.5 + at for at in range(18)]
    assert all(0 < each["first_token_ms"] <= each["answer_ms"] for each in samples)
    assert re.search(r"(?m)^l .* 50.0 +31.2 +61.2 +moderate$", done.stdout)
    assert re.search(r"33.5 +skin, °C +50.0\n", done.stdout)
    assert "3.5 J for 12 answers" in done.stdout

    stand_in(phone, usb="true")
    done = rig.vlmhost("bench", "-m", model, *QUICK, "--runs=18", "--compare", out).ok()
    assert "Energy will not be measured: the phone is on a charger" in done.stderr
    assert re.search(r"(?m)^energy, J an answer +0.3 +-$", done.stdout)
    InProcess("bench", "--compare", out).refused(2, "Add --sustain 0.001")


@pytest.mark.parametrize(
    ("state", "cause"), [({"status": "n - 1"}, "critically hot"), ({"level": "10 - n"}, "empty")]
)
def test_it_stops_for_the_phones_sake(rig, phone, model, state, cause):
    stand_in(phone, **state)
    (document,) = rig.vlmhost("bench", "-m", model, *QUICK, "--runs=50", "--json").ok().records
    sustained = document["results"][0]["sustained"]
    assert len(sustained["samples"]) == 3
    assert cause in sustained["stopped"]


def test_a_phone_that_stays_warm_between_two_runs_is_reported(rig, phone, model):
    stand_in(phone)
    done = rig.vlmhost("bench", "-m", model, *QUICK, "--runs=1", "--vary=precision=low,high").ok()
    assert re.search(r"Cooling to 32.5 °C.*\n.* is still at 3\d.5 °C", done.stderr)
    assert re.findall(r"(?m)^(#\d)\n +UNTIL", done.stdout) == ["#1", "#2"]


def test_cooling_ends_when_it_is_cool(monkeypatch):
    readings = [Sensors(cpu_c=each) for each in (70, 50, 40.9, 30)]
    monkeypatch.setattr(heat, "read", lambda device: readings.pop(0))
    monkeypatch.setattr(heat, "_POLL", 0)
    heat.cool_down(None, Sensors(cpu_c=40), 3600, Reporter())
    assert readings == [Sensors(cpu_c=30)]


def test_it_lasts_as_long_as_asked_on_this_computer(runner):
    work = ["--local", "-m", converted("qwen3"), *QUICK, "--sustain=0.3", "--runs=1", "--json"]
    (result,) = InProcess("bench", *work).ok().records[0]["results"]
    *earlier, last = (each["seconds"] for each in result["sustained"]["samples"])
    assert max(earlier, default=0) <= 0.3 <= last
    assert "no battery" in result["sustained"]["energy_problem"]
    assert "energy_j" not in result["figures"]


def test_no_answer_comes_from_a_cache(model, monkeypatch):
    turn, replies = Runner.turn, []

    def recorded(*arguments, **options):
        replies[:] = turn(*arguments, **options)
        return replies

    monkeypatch.setattr(Runner, "turn", recorded)
    settings = ModelSettings(model, local=True, backend="cpu", threads=1)
    benchmark = Benchmark(settings, Workload(None, split=True, answer_tokens=3), Reporter())
    runner, _ = benchmark.launcher.start()
    try:
        for number in range(3):
            _, tiles = benchmark.answer(runner, number)
            assert sum(isinstance(each, Encoded) for each in replies) == tiles > 1
            ids, _ = benchmark._question_once
            assert replies[-1].cached <= ids.index(runner.hello.image_token)
            assert replies[-1].decode_steps == 3
    finally:
        runner.close()


def test_what_android_prints():
    assert sensors.parse(DUMP) == ON_BATTERY
    assert sensors.parse(DUMP.replace("\n", "\r\n")) == ON_BATTERY
    makers_own = "Current OPLUS Battery Service state:\n  Charger voltage : 0\n  level: 1\n"
    assert sensors.parse(makers_own + DUMP) == ON_BATTERY
    assert sensors.parse("Can't find service: battery\n") == Sensors()
    for end in range(len(DUMP)):
        sensors.parse(DUMP[:end])


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("Wireless powered: false", "Wireless powered: true", "on a charger"),
        ("status: 3", "status: 2", "on a charger"),
        ("state:\n", "state:\n  (UPDATES STOPPED -- use 'reset' to restart)\n", "battery reset"),
        ("counter: 3000000", "counter: 0", "no charge counter"),
        ("present: true", "present: false", "no charge counter"),
        ("  voltage: 4000", "  voltage: 4", "impossible voltage"),
    ],
)
def test_one_bad_reading_spoils_the_energy(old, new, phrase):
    times, readings = discharge(4, step=1, period=1)
    readings[50] = sensors.parse(DUMP.replace(old, new))
    with pytest.raises(energy.UntrustedError, match=phrase):
        energy.measure(times, readings)


def discharge(watts, *, step, period, seconds=900, unit=1):
    """An answer each 7 s. The counter moves in `step` µAh, and is renewed each `period` s."""
    times = range(7, seconds, 7)
    left = (3_012_345 - (at - (at + 20) % period) * watts / 4 / 3600e-6 for at in times)
    charges = (int(each // step * step / unit) for each in left)
    return times, [dataclasses.replace(ON_BATTERY, charge_uah=each) for each in charges]


@pytest.mark.parametrize(("step", "period"), [(1, 1), (1000, 1), (1000, 60), (45_000, 1)])
def test_a_coarse_or_stale_counter_gives_the_true_energy(step, period):
    used = energy.measure(*discharge(5, step=step, period=period))
    assert used.joules / used.answers == pytest.approx(35, rel=0.02)
    assert used.joules / used.seconds == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize(
    ("watts", "gauge", "phrase"),
    [
        (5, {"step": 45_000, "seconds": 300}, "Sustain it longer"),
        (5, {"step": 1, "seconds": 60}, "Sustain it longer"),
        (0, {"step": 1}, "had 0 changes"),
        (-5, {"step": 1}, "rose"),
        (5, {"step": 1, "unit": 1000}, "does not count in µAh"),
    ],
)
def test_counters_that_cannot_be_trusted(watts, gauge, phrase):
    with pytest.raises(energy.UntrustedError, match=phrase):
        energy.measure(*discharge(watts, period=1, **gauge))


def test_the_plot():
    lines = timeline.plot([(30, 20), (35, 16), (40, 10), (40, 10)], "heat", "speed").splitlines()
    assert (lines[1], lines[3], lines[6]) == ("20.0 |a", f"     |{'b':>31}", f"10.0 |{'*':>60}")
    assert lines[-1].split() == ["30.0", "heat", "40.0"]
    assert "5.0 |a" in timeline.plot([(30, 5)], "heat", "speed")


def test_this_computers_hottest_zone(tmp_path):
    assert heat.hottest_zone(tmp_path) is None
    for at, text in enumerate(["41000\n", "63500\n", "", "-273000\n"]):
        (tmp_path / f"thermal_zone{at}").mkdir()
        (tmp_path / f"thermal_zone{at}/temp").write_text(text)
    assert heat.hottest_zone(tmp_path) == 63.5
