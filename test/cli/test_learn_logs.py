"""`sdrn-memory learn` on the logs of other tools, under the config that it prints for each."""

import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from sdrn_memory.config import Settings
from sdrn_memory.config.from_table import suggest_config
from sdrn_memory.inputs.files.table_samples import find_columns
from sdrn_memory.inputs.files.tables import Table

EPOCH = 1_700_000_000 * 10**9
QUATERNION = ".orientation.x,{0}.orientation.y,{0}.orientation.z,{0}.orientation.w"
# A header, a row, when the first row was made (ns), and each channel's size. Rows are 0.1 s apart.
LOGS = {
    "rostopic echo": (
        "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.pose.position.x,"
        "field.pose.position.y,field.pose.position.z,field.pose"
        + QUATERNION.format("field.pose")
        + ",field.covariance0,field.covariance1",
        "{ns},{i},{ns},map,{x},2.0,0.0,0.0,0.0,0.0,1.0,0.1,0.0",
        EPOCH,
        {"pose": 7},
    ),
    "bagpy": (
        "Time,header.seq,header.stamp.secs,header.stamp.nsecs,header.frame_id,linear.x,linear.y,"
        "linear.z,pose.covariance",
        '{s},{i},{sec},{nsec},odom,{x},0.0,0.0,"(0.1, 0.0)"',
        EPOCH,
        {"linear": 3},
    ),
    "ros2 topic echo": (None, "{sec},{nsec},map,{x},2.0,0.0", EPOCH, {"column": 3}),
    "seconds and nanoseconds": ("sec,nanosec,speed", "{sec},{nsec},{x}", EPOCH, {"speed": 1}),
    "EuRoC": (
        "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], "
        "q_RS_z [], v_RS_R_x [m s^-1], v_RS_R_y [m s^-1], v_RS_R_z [m s^-1]",
        "{ns},{x},2.0,0.9,1.0,0.0,0.0,0.0,0.5,0.0,0.0",
        EPOCH,
        {"pose": 7, "v_RS_R": 3},
    ),
    "TUM": (
        "# ground truth trajectory\n# file: 'desk.bag'\n# timestamp tx ty tz qx qy qz qw",
        "{s} {x} 2.0 1.6 0 0 0 1",
        EPOCH,
        {"pose": 7},
    ),
    "TUM with no header": (None, "{s} {x} 2.0 1.6 0 0.6 0 0.8", EPOCH, {"pose": 7}),
    "MATLAB": ("% time speed", "{t}\t{x}", 0, {"speed": 1}),
    "savetxt with a header": ("# t,load,level", "{t} {x} 1", 0, {"load": 1, "level": 1}),
    "aligned": ("  t        x      y    theta", "  {t}   {x}\t 2.0   -3.1 ", 0, {"pose": 4}),
    "PX4": (
        "timestamp,timestamp_sample,gyro_rad[0],gyro_rad[1],gyro_rad[2],gyro_integral_dt",
        "{us},{us},{x},0.0,-0.0,4000",
        1_234_500_000_000,
        {"gyro_rad": 3, "gyro_integral_dt": 1},
    ),
    "pandas with dates": (
        ",speed,door",
        "2023-11-14 22:13:2{t}00000+00:00,{x},True",
        EPOCH,
        {"speed": 1, "door": 1},
    ),
    "pandas from an array": (",0,1,2", "{i},{x},2.0,3.0", None, {"values": 3}),
    "pandas with a timedelta": (",a,b", "0 days 00:00:0{t},{x},1.0", 0, {"a": 1, "b": 1}),
    "savetxt": (None, "{t}00000e+00 {x}0000e+00 2.000e+00", 0, {"column": 2}),
    "Sensor Logger": ("time,seconds_elapsed,z,y,x", "{ns},{t},9.8,0.1,{x}", EPOCH, {"xyz": 3}),
    "phyphox": (
        '"Time (s)";"Acceleration x (m/s^2)";"Acceleration y (m/s^2)";"Absolute (m/s^2)"',
        "{t}E0;{x}E0;1.0E-1;9.8E0",
        0,
        {"Acceleration": 2, "Absolute": 1},
    ),
    "Physics Toolbox": (
        "time,gFx,gFy,gFz,",
        "14:03:0{i_s}:{i_ms},{x},0.1,1.0,",
        (14 * 3600 + 180) * 10**9,
        {"gF": 3},
    ),
    "Arduino": ("millis,AccX,AccY,index", "{ms},{x},1,{i}", 5 * 10**9, {"Acc": 2}),
    "tabs, and spaces in cells": (
        "when stamp\tload\tnote",
        "2023-11-14 22:13:2{t}\t{x}\tlap {i}.",
        EPOCH,
        {"load": 1},
    ),
    "date and time": ("Date,Time,Temp", "2023/11/14,22:13:2{t},{x}", EPOCH, {"Temp": 1}),
    "a row of units": ("Zeit;t;Weg\n[s];[ms];[mm]", "a;{ms};{x}", 5 * 10**9, {"Weg": 1}),
}


def write(path, header, row, count=20):
    def cells(i):
        ns = EPOCH + i * 10**8
        return {
            **{"i": i, "x": i / 2, "t": f"{i / 10:.1f}", "i_s": i // 10, "i_ms": f"{i % 10}00"},
            **{"ns": ns, "s": f"{ns / 1e9:.1f}", "sec": ns // 10**9, "nsec": ns % 10**9},
            **{"us": 1_234_500_000 + i * 10**5, "ms": 5000 + 100 * i},
        }

    lines = [header] * bool(header) + [row.format(**cells(i)) for i in range(count)]
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(("header", "row", "start", "sizes"), LOGS.values(), ids=LOGS)
def test_times_and_channels_are_found(tmp_path, learner, utc, header, row, start, sizes):
    assert "20 samples" in learner.run(write(tmp_path / "log.csv", header, row))
    events = learner.events()
    span = (0, 19 * 10**9) if start is None else (start, start + 19 * 10**8)
    assert (events[0].start, events[-1].end) == span
    assert {name: len(values) for name, values in events[0].features.items()} == sizes
    firsts = [event.features[next(iter(sizes))][0] for event in events]
    assert np.average(firsts, weights=[event.count for event in events]) == approx(4.75)


def test_only_a_position_becomes_a_place_and_its_quaternion_is_put_in_order(tmp_path, learner):
    learner.run(write(tmp_path / "a.csv", *LOGS["EuRoC"][:2]))
    assert learner.channels()["pose"]["kind"] == "place"
    assert learner.events()[0].features["pose"][3:].tolist() == [0, 0, 0, 1]
    assert "place" not in learner.suggest(write(tmp_path / "a.csv", *LOGS["Sensor Logger"][:2]))


def test_the_config_says_when_the_unit_is_a_guess(tmp_path, learner):
    assert "us  # A guess" in learner.suggest(write(tmp_path / "a.csv", *LOGS["PX4"][:2]))
    assert "guess" not in learner.suggest(write(tmp_path / "a.csv", *LOGS["phyphox"][:2]))


def test_sensors_that_write_rows_of_their_own_meet_in_one_sample(tmp_path, learner):
    header = "__time,/odom/header/stamp,/odom/position/x,/odom/position/y,/imu/gyro/z,/late/data"
    rows = [f"{i / 10},{i / 10},{i},2,,\n{i / 10 + 0.05},,,,{i % 3}," for i in range(300)]
    (path := tmp_path / "a.csv").write_text("\n".join([header, *rows, "30,,,,,1", "30.1,,,,,2"]))
    learner.run(path)
    assert learner.events()[-1].features.keys() == {"pose", "imu_gyro_z", "late_data"}


def test_a_scans_beams_with_no_return_read_range_max(tmp_path, learner):
    header = "%time,field.range_max," + ",".join(f"field.ranges{i}" for i in range(12))
    path = write(tmp_path / "a.csv", header, "{ns},8.0," + "2.5," * 10 + "inf,0.0")
    assert "20 samples" in learner.run(path)
    assert learner.events()[0].features["ranges"].tolist() == [2.5] * 10 + [8, 8]


def test_a_heading_does_not_jump(tmp_path, learner):
    learner.run(write(tmp_path / "a.csv", *LOGS["aligned"][:2]))
    assert learner.events()[0].features["pose"][2:] == approx([math.cos(3.1), -math.sin(3.1)])


def test_an_ambiguous_date_needs_its_format(tmp_path, learner, utc):
    path = write(tmp_path / "a.csv", "time,speed", "01/02/2024 10:00:0{t},{x}")
    assert "table.time_format" in learner.run(path, code=1)
    stated = "    table.time_format: '%d/%m/%Y %H:%M:%S.%f'\n    channels:"
    learner.config.write_text(learner.config.read_text().replace("    channels:", stated))
    learner.run(path)
    assert learner.events()[0].start == 1_706_781_600 * 10**9


def test_a_wrong_column_is_named_with_its_key_and_both_files(tmp_path, learner):
    learner.config.write_text("/**: {ros__parameters: {channels: {a: {columns: [sped]}}}}")
    printed = learner.run(write(tmp_path / "a.csv", "time,speed", "{t},{x}"), code=1)
    assert all(part in printed for part in ("p.yaml", "channels.a.columns", "a.csv", "'sped'"))


@settings(max_examples=300)
@given(
    st.sampled_from(list(LOGS.values())),
    st.integers(0, 300),
    st.integers(0, 30),
    st.text(',;"#%[*\n\t _.:e-09xé\\', max_size=5),
)
def test_any_damage_gives_a_refusal_or_a_config_of_its_columns(
    tmp_path_factory, log, at, cut, junk
):
    path = write(tmp_path_factory.getbasetemp() / "damaged.csv", *log[:2], count=4)
    lines = (path.read_text()[:at] + junk + path.read_text()[at + cut :]).splitlines(True)
    try:
        path.write_text(suggest_config(Table(lines)), encoding="utf-8")
    except ValueError as error:
        assert str(error).startswith(("row ", "there are no columns"))
        return
    config, table = Settings.from_yaml(path), Table(lines)
    for name in config.channel_names:
        assert find_columns(table, name, config.channel(name)["columns"]).indices
