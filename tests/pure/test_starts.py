"""Which starts of a C role's unit are wanted. What systemd would say is given."""

import os
import time
from pathlib import Path

import pytest

from agentunits.cycle import trigger, wake
from agentunits.store import ledger
from agentunits.systemd import timers, transient
from rig.cli import agentunits
from rig.fleets import loaded, role

YEAR = 366 * 86400


def dated(cron, **keys):
    return role("r", every=None, cron=cron, **keys)


def rendered(text):
    [job] = loaded(text)
    assert agentunits("render").returncode == 0
    return job


@pytest.fixture
def edited(home, monkeypatch):
    monkeypatch.setattr(timers, "has_fired", lambda _: True)
    rendered(dated("@daily"))
    return rendered(dated(f"0 0 1 {(time.localtime().tm_mon + 5) % 12 + 1} *"))


def test_a_run_that_was_missed_after_an_edit_is_made_up_for(edited):
    assert trigger.is_needless(edited)
    os.utime(edited.fleet.edit_note(edited.timer), (0, time.time() - YEAR))
    assert not trigger.is_needless(edited)


def test_a_persons_start_counts_when_it_is_merged_with_the_timers(edited):
    trigger.mark_asked(edited)
    assert not trigger.is_needless(edited)
    trigger.mark_ended(edited)
    assert trigger.is_needless(edited)


def test_only_a_change_to_the_calendar_is_an_edit_of_it(home):
    text = '[fleet]\ntimezone = "Europe/Berlin"\n' + dated("30 2 * * *")
    job = rendered(text)
    timer = Path(job.fleet.unit_dir, job.timer)
    whole = timer.read_text()
    last_jump = whole.rpartition("OnCalendar=")[2].splitlines()[0]
    timer.write_text(whole.replace(f"OnCalendar={last_jump}", "# as an older version wrote it, last year"))
    rendered(text)
    assert timer.read_text() == whole
    assert not job.fleet.edit_note(job.timer).exists()


@pytest.mark.parametrize(
    ("edit", "starts"),
    [
        (dated("@daily", active_hours="00:00-09:00"), True),
        (role("r", every="24h"), True),
        (dated("@weekly"), False),
        (dated("@weekly", watch=["fleet.toml"]), True),
    ],
)
def test_an_owed_cycle_lapses_only_with_a_new_calendar_and_no_work_waiting(home, monkeypatch, edit, starts):
    started = []
    monkeypatch.setattr(transient, "run", lambda *_, **__: None)
    monkeypatch.setattr(transient, "start", started.append)
    wake.set_for(loaded(dated("@daily"))[0], time.time(), wake.OWED)
    wake.wake(job := loaded(edit)[0])
    assert started == ([job.unit()] if starts else [])
    with ledger.opened(job.fleet) as book:
        assert not wake.is_owed(book, job)
