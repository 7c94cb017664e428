"""C-mode under real systemd, with a stand-in claude."""

import json
from itertools import pairwise

import pytest

from rig.box import until
from rig.fleets import faulty


def starts(box):
    path = box.home / "standin.log"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.mark.parametrize(
    ("fault", "outcome", "reason"),
    [
        ("crash", "failed", "stand-in: crashed"),
        ("hang", "timeout", "no result after 2s"),
        ("error", "failed", "Checked."),
        ("no_turns", "failed", "never asked"),
        ("silent", "failed", "no result"),
    ],
)
def test_a_bad_cycle_is_recorded_and_the_next_one_comes(box, fault, outcome, reason):
    box.apply(faulty("r", fault, every="1s", timeout="2s"))
    first, second, *_ = box.cycles("r", 2, [outcome])
    assert reason in first["reason"]
    assert first["started"] < second["started"]
    box.reaches("r", "failing")


def test_nothing_of_a_cycle_outlives_it(box):
    box.apply(faulty("litter", "litter") + faulty("linger", "linger") + faulty("flood", "flood"))
    for name in ("litter", "linger", "flood"):
        box.cycles(name, 1, ["ok"])
    until(lambda: not box.processes(), 10)


def test_a_role_has_one_cycle_at_a_time_and_stopping_ends_it_cleanly(box):
    box.apply(faulty("r", "hang", every="1s"))
    until(lambda: starts(box))
    box.cli("run", "r")
    assert box.status("r")["state"] == "working"
    box.systemctl("stop", "agents.target")
    box.cycles("r", 1, ["interrupted"])
    until(lambda: box.show("agents-r.service", "ActiveState") == "inactive", 20)
    assert (len(starts(box)), box.processes(), box.status("r")["state"]) == (1, [], "stopped")


def test_a_killed_runner_is_recorded(box):
    box.apply(faulty("r", "hang"))
    until(lambda: starts(box))
    box.kill(box.host_pid("r"))
    assert "killed" in box.cycles("r", 1, ["failed"])[0]["reason"]
    until(lambda: not box.processes(), 10)


def test_starts_are_spaced(box):
    box.apply("".join(faulty(f"r{number}", "") for number in range(5)))
    until(lambda: len(starts(box)) == 5)
    began = [int(entry["__REALTIME_TIMESTAMP"]) / 1e6 for entry in box.journal(event="start")]
    assert min(later - earlier for earlier, later in pairwise(began)) > 0.5
    assert began[-1] - began[0] > 4


def test_a_crash_loop_backs_off_and_never_gives_up(box):
    box.apply(faulty("r", "crash", "A"))
    until(lambda: len(box.journal("r", "backoff")) >= 3)
    waits = [entry["MESSAGE"].rpartition(" ")[2] for entry in box.journal("r", "backoff")]
    assert waits[:3] == ["2s", "4s", "8s"]
    assert "stand-in: crashed" in box.reaches("r", "failing")["reason"]


def test_the_shells_path_is_kept_and_an_update_is_followed(box):
    link = box.mkdir(box.home / "odd bin") / "my-claude"
    for version in ("1", "2"):
        box.write(box.home / f"versions/{version}", f"#!/bin/sh\nVERSION={version} exec standin\n", 0o755)
    link.symlink_to(box.home / "versions/1")
    box.write_fleet(faulty("r", "").replace("standin", "my-claude"))
    box.cli("apply", PATH=f"{link.parent}:{box.path}")
    box.cycles("r", 1)
    link.unlink()
    link.symlink_to(box.home / "versions/2")
    (box.home / "versions/1").unlink()
    box.cycle("r")
    assert [start["env"]["VERSION"] for start in starts(box)] == ["1", "2"]
