"""From outcomes to stuck roles and alerts, on a real ledger."""

import json

import pytest

from agentunits.claude.turn import Turn
from agentunits.cycle import admit, record, stuck
from agentunits.cycle.result import NO_REPORT, Result, parse_report, reported
from agentunits.store import ledger
from rig.fleets import loaded, role


def play(script, **keys):
    """Each word is a cycle: an outcome, or result:action:target. Returns the job."""
    [job] = loaded('[fleet]\nnotify_command = "true"\n' + role("r", **keys))
    for word in script.split():
        if ":" in word:
            result = reported(
                parse_report(dict(zip(("result", "action", "target"), word.split(":"), strict=True))), Turn()
            )
        else:
            result = Result(word, NO_REPORT if word == "ok" else "because")
        record.finish(job, record.begin(job), result)
    return job


def told(job):
    with ledger.opened(job.fleet) as book:
        alerts = [json.loads(row["message"]) for row in book.rows("SELECT message FROM outbox ORDER BY created")]
    return " ".join(
        alert["kind"] + {"alert": "", "reminder": "!", "recovery": "-over"}[alert["event"]] for alert in alerts
    )


@pytest.mark.parametrize(
    ("script", "alerts", "is_stuck"),
    [
        ("failed:fix:1 " * 2, "", False),
        ("failed:fix:1 " * 5, "stuck", True),
        ("failed:Fix:a failed:fix:A timeout failed:fix:a", "stuck", True),
        ("failed:up:x failed:down:x failed:up:x", "stuck", True),
        ("failed:fix:1 failed:fix:2 failed:fix:3 failed:fix:4", "", False),
        ("failed:fix:1 failed:fix:1 idle:look: failed:fix:1", "", False),
        ("failed:fix:1 " * 3 + "done:fix:1", "stuck stuck-over", False),
        ("idle:look: " * 50, "", False),
        ("done:review:1 done:review:2 done:review:3", "", False),
        ("done:: " * 3, "", False),
        ("done:file:bug " * 5, "repeating", False),
        ("needs_human:ask:1 needs_human:ask:1 needs_human:ask:1 needs_human:ask:2", "needs_human needs_human", False),
        ("failed timeout", "", False),
        ("failed timeout interrupted failed failed idle:look:", "failing failing-over", False),
        ("interrupted " * 4, "", False),
        ("ok ok idle:look: ok ok", "", False),
        ("ok ok ok ok", "no_report", False),
    ],
)
def test_what_a_run_of_cycles_leads_to(home, script, alerts, is_stuck):
    job = play(script)
    assert (told(job), bool(admit.check(job).refusal)) == (alerts, is_stuck)


@pytest.mark.parametrize(("setting", "alerts"), [("stuck", "stuck"), ("ignore", "")])
def test_on_repeat(home, setting, alerts):
    assert told(play("done:file:bug " * 3, on_repeat=setting)) == alerts


def test_the_next_cycle_is_told_of_a_repetition(home):
    job = play("done:file:bug " * 3)
    with ledger.opened(job.fleet) as book:
        assert '"file bug" was done 3 times' in stuck.advice(book, job)


def test_an_open_incident_gets_a_daily_reminder(home):
    job = play("failed:fix:1 " * 3, stuck_retry="never")
    with ledger.opened(job.fleet) as book:
        book.write("UPDATE incidents SET told = told - 86400")
    for _ in range(3):
        admit.admit(job)
    assert told(job) == "stuck stuck!"
