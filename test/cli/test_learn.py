"""`sdrn-memory learn` on bags."""

import math
from pathlib import Path

import numpy as np
import pytest
from input_rig import FEATURE, START, Rig, rosbags_message, tf_message, write_bag, yaw
from pytest import approx

from sdrn_memory.cli.main import main
from sdrn_memory.config import Settings
from sdrn_memory.memory import Memory

EXAMPLES = Path(__file__).parents[2] / "config"
ODOM = "pose: {topic: odom}"


@pytest.fixture
def learn(tmp_path, capsys):
    """Runs the command into memory.db, and gives its exit code and all that it printed."""

    def run(bag, channels, *options):
        config = channels
        if isinstance(channels, str):
            config = tmp_path / "params.yaml"
            config.write_text(f"/**:\n  ros__parameters:\n    channels: {{{channels}}}\n")
        output = tmp_path / "memory.db"
        code = main(["learn", str(bag), "--config", str(config), "--output", str(output), *options])
        return code, "".join(capsys.readouterr())

    return run


def events_in(folder):
    with Memory.read(folder / "memory.db") as memory:
        return list(memory.events())


def history(folder):
    return [(event.category, event.start, event.count) for event in events_in(folder)]


def drive(topic="/odom", store="ROS2_HUMBLE"):
    """Twenty seconds round a circle at 20 Hz."""
    for time in START + np.arange(400) / 20:
        place = (5 * math.cos((time - START) / 3), 5 * math.sin((time - START) / 3), 0)
        odometry = rosbags_message("nav_msgs/Odometry", time, store, pose__pose__position=place)
        yield time, topic, odometry


def soil():
    for i in range(20):
        yield (
            START + i,
            "/soil",
            rosbags_message("farm_msgs/Soil", START + i, damp=i, layers=[1, i]),
        )


@pytest.fixture
def bag(tmp_path):
    return write_bag(tmp_path / "run", [*drive(), *soil()])


def test_every_format_gives_the_same_memory(tmp_path, learn):
    mcap = write_bag(tmp_path / "folder.bag", drive())
    sqlite = write_bag(tmp_path / "sqlite", drive(), "db3")
    ros1 = write_bag(tmp_path / "old.bag", drive("odom", "ROS1_NOETIC"), "ros1")
    histories = []
    for path in (mcap, mcap, *mcap.glob("*.mcap"), sqlite, *sqlite.glob("*.db3"), ros1):
        code, printed = learn(path, ODOM, "--overwrite")
        assert (code, "400 samples" in printed) == (0, True), printed
        histories.append(history(tmp_path))
    assert len(histories[0]) > 1
    assert histories == histories[:1] * 6


def test_the_node_resumes_a_learned_file_under_the_same_settings(tmp_path, bag, learn):
    assert learn(bag, f"{ODOM}, soil: {{topic: soil, fields: [damp, layers]}}")[0] == 0
    channels = {"pose": {"topic": "odom"}, "soil": {"fields": ["damp", "layers"]}}
    node = Rig(tmp_path / "memory.db", channels)
    before = node.memory.network.samples
    node.play([(START, "pose", next(drive())[2]), (START, "soil", next(soil())[2])])
    assert (node.problems, node.memory.network.samples) == ([], before + 1)
    assert node.values("soil") == [[0, 1, 0]]
    node.memory.close()


def test_the_printed_config_works_as_it_is_and_with_its_comments_switched_on(
    tmp_path, bag, learn, capsys
):
    assert main(["learn", str(bag)]) == 0
    config, text = tmp_path / "printed.yaml", capsys.readouterr().out
    for edited, channels in ((text, ("odom",)), (text.replace("# soil", "soil"), ("odom", "soil"))):
        config.write_text(edited)
        assert Settings.from_yaml(config).channel_names == channels
        assert learn(bag, config, "--overwrite")[0] == 0


@pytest.mark.parametrize(
    ("channels", "cause"),
    [
        ("a: {topic: odo}", "no messages on /odo; it has /odom, /soil; did you mean /odom?"),
        ("a: {topic: odom, type: sensor_msgs/Imu}", "but /odom is nav_msgs/msg/Odometry"),
        ("a: {topic: soil}", "needs `fields`; those with numbers: damp, layers"),
        (f"{ODOM}, a: {{topic: soil, fields: dump}}", "has no field 'dump'"),
        ("a: {topic: odom, frame_id: map}", "frame_id is set to 'map'"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(tmp_path, bag, learn, channels, cause):
    code, printed = learn(bag, channels)
    assert (code, cause in printed, printed.count("\n")) == (1, True, 1), printed
    assert {path.name for path in tmp_path.iterdir()} == {"run", "params.yaml"}


def test_an_existing_memory_is_replaced_only_when_asked_and_free_and_all_went_well(
    tmp_path, bag, learn
):
    learn(bag, ODOM)
    before = history(tmp_path)
    other = "soil: {topic: soil, fields: damp}"
    assert "--overwrite" in learn(bag, other)[1]
    assert learn(bag, "a: {topic: soil}", "--overwrite")[0] == 1
    with Memory.open(tmp_path / "memory.db"):
        assert learn(bag, other, "--overwrite")[0] == 1
    assert history(tmp_path) == before
    assert learn(bag, other, "--overwrite")[0] == 0
    assert list(events_in(tmp_path)[0].features) == ["soil"]


def test_the_bag_itself_is_never_the_output(bag, learn):
    code, printed = learn(bag, ODOM, "--overwrite", "--output", str(bag / "metadata.yaml"))
    assert (code, "is an input" in printed) == (1, True)


def test_relative_topics_are_found_in_the_nodes_namespace(tmp_path, learn):
    path = write_bag(tmp_path / "run", drive("/robot1/odom"))
    assert "add --node /robot1/sdrn_memory" in learn(path, ODOM)[1]
    assert learn(path, ODOM, "--node", "/robot1/sdrn_memory")[0] == 0


def test_an_undecodable_message_is_counted(tmp_path, learn):
    junk = (START + 1, "/odom", ("nav_msgs/msg/Odometry", b"\0\1\0\0junk"))
    code, printed = learn(write_bag(tmp_path / "run", [*drive(), junk]), ODOM)
    assert (code, "1 of 401 messages unused" in printed) == (0, True)


def test_a_type_that_the_bag_does_not_define_is_read_from_its_package(tmp_path, learn):
    import sqlite3
    from contextlib import closing

    path = write_bag(tmp_path / "run", soil(), "db3")
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database, database:
        database.execute("DELETE FROM message_definitions")
    channel = "soil: {topic: soil, fields: damp}"
    assert "--definitions" in learn(path, channel)[1]
    package = tmp_path / "farm_msgs"
    (package / "msg").mkdir(parents=True)
    fields = "std_msgs/Header header\nfloat32 damp\nfloat32[] layers\nstring note\n"
    (package / "msg" / "Soil.msg").write_text(fields)
    assert "20 samples" in learn(path, channel, "--definitions", str(package))[1]


class TestRobots:
    def test_patrol_knows_its_second_lap_and_remembers_where_it_stood(self, tmp_path, learn):
        messages = []
        for step in range(1400):
            time, angle = START + step / 10, min(step, 1200) / 600 * math.tau
            place = (8 * math.cos(angle), 5 * math.sin(angle), 0)
            ranges = 4 + 2 * np.sin(np.linspace(0, math.tau, 360) * 2 + angle)
            beams = {"angle_min": -math.pi, "angle_increment": math.tau / 360, "range_max": 12}
            scan = rosbags_message("sensor_msgs/LaserScan", time, ranges=ranges, **beams)
            messages.append((time, "/scan", scan))
            links = ("map", "odom", (0, 0, 0), yaw(0)), ("odom", "base_link", place, yaw(angle))
            messages.append((time + 0.05, "/tf", tf_message(rosbags_message, time, *links)))
        code, printed = learn(write_bag(tmp_path / "run", messages), EXAMPLES / "patrol.yaml")
        assert (code, "1400 samples" in printed) == (0, True), printed
        events = events_in(tmp_path)
        first_lap = {event.category for event in events if event.start < (START + 60) * 1e9}
        assert len(first_lap) >= 4
        assert len({event.category for event in events}) <= len(first_lap) + 1
        assert events[-1].count >= 100
        assert events[-1].features["pose"][:2] == approx([8, 0], abs=0.3)

    def test_arm_keeps_a_20_ms_knock(self, tmp_path, learn):
        messages, noise = [], np.random.default_rng(0).normal(0, 0.1, (3000, 3))
        for step in range(3000):
            time, knock = START + step / 500, 80 * (2003 <= step < 2013)
            force = tuple(noise[step] + [0, 0, knock])
            wrench = rosbags_message("geometry_msgs/WrenchStamped", time, wrench__force=force)
            messages.append((time, "/force_torque_sensor_broadcaster/wrench", wrench))
            for names, every in ((["shoulder", "elbow"], 5), (["gripper"], 50)):
                if step % every == 0:
                    angles = [math.sin(step / 500)] * len(names)
                    state = rosbags_message(
                        "sensor_msgs/JointState", time, name=names, position=angles
                    )
                    messages.append((time, "/joint_states", state))
        code, printed = learn(write_bag(tmp_path / "run", messages), EXAMPLES / "arm.yaml")
        assert (code, printed.count("\n")) == (0, 1), printed
        events = events_in(tmp_path)
        knock = max(events, key=lambda event: event.features["force"][8])
        assert (knock.features["force"][8], len(knock.features["posture"])) == (
            approx(80, abs=1),
            3,
        )
        assert [event.category for event in events].count(knock.category) == 1

    def test_a_late_embedding_is_found_where_it_was_taken(self, tmp_path, learn):
        random = np.random.default_rng(0)
        views, messages = random.normal(size=(5, 128)), list(drive())
        for step in range(100):
            time, values = START + step / 5, views[step // 20] + random.normal(0, 0.1, 128)
            embedding = rosbags_message(FEATURE, time, values=values)
            messages.append((time + 1.2, "/camera/embedding", embedding))
        channels = "place: {topic: odom}, view: {topic: camera/embedding, kind: embedding}"
        code, printed = learn(write_bag(tmp_path / "run", messages), channels)
        assert (code, "unused" in printed) == (0, False), printed
        with Memory.read(tmp_path / "memory.db") as memory:
            event = memory.recall({"view": views[2]}, limit=1)[0].event
        start, end = event.start / 1e9 - START, event.end / 1e9 - START
        x, y = event.features["place"][:2]
        assert 8 <= round(start, 3) <= end < 12
        assert start - 0.06 <= 3 * (math.atan2(y, x) % math.tau) <= end + 0.06


@pytest.mark.parametrize(
    ("name", "topics", "least"),
    [
        ("neato_wall_follower", "/odom /scan /cmd_vel", 90),
        ("plotjuggler_imu_pose", "/imu /pose /battery", 1565),
        ("drone_ls2n", "/Drone1/EKF/odom /Drone1/Mocap/odom", 1000),
        ("nav2_turtlebot.mcap", "/odom /amcl_pose", 135),
        ("adya_gait.bag", "/load_cell_data,fields:[data]", 4285),
        ("husky_test1.bag", "/husky_velocity_controller/odom /imu/data /fix", 988),
    ],
)
def test_real_bags_need_only_topic_names(data_dir, tmp_path, learn, name, topics, least):
    pytest.importorskip("rosbags")
    keys = [topic.replace(":", ": ") for topic in topics.split()]
    channels = ", ".join(f"c{i}: {{topic: {key}}}" for i, key in enumerate(keys))
    code, printed = learn(data_dir / "bags" / name, channels)
    assert (code, "unused" in printed) == (0, False), printed
    events = events_in(tmp_path)
    assert sum(event.count for event in events) >= least
    assert max(len(event.features) for event in events) == len(keys)
