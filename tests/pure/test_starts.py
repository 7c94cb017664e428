"""Which starts of a C role's unit are wanted. What systemd would say is given."""

import os
import time
from pathlib import Path

import pytest

from agentunits.cycle import starting, trigger, wake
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


@pytest.mark.parametrize("age", [YEAR, -YEAR])
def test_an_edit_is_forgotten_once_a_run_has_fallen_due_or_the_clock_is_set_back(edited, age):
    assert trigger.is_needless(edited)
    os.utime(edited.fleet.edit_note(edited.timer), (0, time.time() - age))
    assert not trigger.is_needless(edited)


def test_a_role_that_is_enabled_again_makes_up_for_nothing(edited):
    os.utime(edited.fleet.edit_note(edited.timer), (0, time.time() - YEAR))
    rendered(dated(edited.role.cron, enabled=False))
    assert trigger.is_needless(rendered(dated(edited.role.cron)))


def test_a_needless_start_does_not_put_off_a_cycle_that_is_owed(home, monkeypatch):
    monkeypatch.setattr(timers, "has_fired", lambda _: True)
    monkeypatch.setattr(transient, "run", lambda *_, **__: None)
    [job] = loaded(role("r", every="24h"))
    trigger.mark_ended(job)
    wake.set_for(job, reset := time.time() + 60, wake.OWED)
    assert trigger.is_needless(job)
    with ledger.opened(job.fleet) as book:
        assert book.note("r", "wake")[:2] == [reset, wake.OWED]


def test_only_a_change_to_the_calendar_is_an_edit_of_it(home):
    text = '[fleet]\ntimezone = "Europe/Berlin"\n' + dated("30 2 * * *")
    job = rendered(text)
    job.fleet.edit_note(job.timer).unlink()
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
        (dated("0 0 * * *"), True),
        (dated("@weekly"), False),
        (dated("@weekly", watch=["fleet.toml"]), True),
    ],
)
def test_an_owed_cycle_lapses_only_with_a_new_calendar_and_no_work_waiting(home, monkeypatch, edit, starts):
    started = []
    monkeypatch.setattr(transient, "run", lambda *_, **__: None)
    monkeypatch.setattr(starting, "insist", lambda job, _: started.append(job.unit()))
    wake.set_for(loaded(dated("@daily"))[0], time.time(), wake.OWED)
    wake.wake(job := loaded(edit)[0])
    assert started == ([job.unit()] if starts else [])
    with ledger.opened(job.fleet) as book:
        assert not wake.is_owed(book, job)
