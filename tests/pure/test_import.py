import tomllib
from pathlib import Path

import pytest

from agentunits.importing.convert import convert
from rig.cli import agentunits

CRONTAB = """\
MAILTO=me@localhost
PATH = "/opt/bin:/usr/bin"
CRON_TZ=Europe/Paris
*/15 * * * *\t/usr/bin/python3 /srv/café.py >> log-$(date +\\%F) 2>&1
0 9 * * MON-FRI cd ~/app && claude --allowedTools "Read,Bash(git log *)" -p 'Résumé: 100\\% $done' --model=haiku >> log
@Daily claude -p "$(cat prompt.md)"
@reboot start-it
"""


def roles(text):
    return tomllib.loads(convert(text, "in")[0]).get("roles", {})


def test_a_crontab(home):
    fleet, notes = convert(CRONTAB, "in")
    common = {"mode": "C", "workdir": "~", "env": {"PATH": "/opt/bin:/usr/bin"}}
    script = "/usr/bin/python3 /srv/café.py >> log-$(date +%F) 2>&1"
    agent = {"prompt": "Résumé: 100% $done", "model": "haiku", "allowed_tools": ["Read", "Bash(git log *)"]}
    assert tomllib.loads(fleet) == {
        "fleet": {"timezone": "Europe/Paris"},
        "roles": {
            "cafe": common | {"cron": "*/15 * * * *", "command": script, "timeout": "24h"},
            "resume-100-done": common | agent | {"cron": "0 9 * * MON-FRI", "workdir": "~/app"},
            "claude": common | {"cron": "@Daily", "command": 'claude -p "$(cat prompt.md)"', "timeout": "24h"},
        },
    }
    assert [note.split(":")[1] for note in notes if "not carried over" in note] == ["1", "7"]


def test_a_crontab_as_people_save_it_gives_a_file_that_loads(home):
    (home / "app").mkdir()
    Path("saved").write_text("\ufeff" + CRONTAB.replace("\n", " \r\n"), newline="")
    fleet = agentunits("import", "saved").stdout
    assert tomllib.loads(fleet) == tomllib.loads(agentunits("import", "-", stdin=CRONTAB).stdout)
    Path("fleet.toml").write_text(fleet)
    assert "3 roles" in agentunits("check").stdout


LOOP = {"mode": "A", "every": "5m", "prompt": "/x"}
CYCLE = {"mode": "C", "every": "10m", "prompt": "/x go"}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("tmux new -d -s r 'claude /loop 5m /x'", LOOP),
        ("if ! tmux has-session -t r; then\n tmux new -ds r 'claude /loop 5m /x'\nfi", LOOP),
        ("if [ -n \"$1\" ]; then\n tmux new -ds r 'claude /loop 5m /x'\nfi", LOOP | {"enabled": False}),
        ("unused() {\n tmux new -ds r 'claude /loop 5m /x'\n}", LOOP | {"enabled": False}),
        ("(cd /a && true)\ntmux new -ds r 'claude --resume /loop 5m /x'\nexit\nclaude /loop 1m /y", LOOP),
        (
            "tmux new -ds r -c /a\ntmux splitw -t r -c /b\ntmux send -t r:0.0 'claude /loop 5m /x' C-m",
            LOOP | {"workdir": "/a"},
        ),
        ("tmux new -ds r -e A=1 -e B=2 'claude /loop 5m /x'", LOOP | {"env": {"A": "1", "B": "2"}}),
        ("while true; do\n claude -p /r\n sleep 595; sleep 5\ndone", CYCLE | {"prompt": "/r"}),
        ("tmux has-session -t r 2>/dev/null || tmux new -ds r claude '/loop 5m /x'  # again", LOOP),
        (
            "D=/srv\ncd $D\ntmux new-window -n r -c app \"claude --model opus '/loop 5m /x'\"",
            LOOP | {"workdir": "/srv/app", "model": "opus"},
        ),
        ("tmux new -d -s r claude\ntmux send-keys -t r '/loop 5m /x' Enter", LOOP),
        ('tmux new -d -s r "$BIN/daemon-loop.sh 600 \\\n --effort high \\\n -- /x go"', CYCLE | {"effort": "high"}),
        (
            "tmux new -ds r\ntmux send-keys -t r 'cd /a' C-m\ntmux send -t r:0 'daemon-loop.sh 600 -- /x go' Enter",
            CYCLE | {"workdir": "/a"},
        ),
        (
            "export A=1\ntmux new -d -s r 'while true; do claude -p \"/x go\"; sleep 600; done'",
            CYCLE | {"env": {"A": "1"}},
        ),
    ],
)
def test_launchers(script, expected):
    assert roles(script) == {"r": expected}


@pytest.mark.parametrize(
    "line",
    [
        "tmux new -d -s logs 'tail -f log'",
        'for r in a b; do tmux new -d -s $r "claude /loop 5m /$r"; done',
        'tmux new -d -s r "claude /loop 5m $(touch ran)"',
        "tmux new -d -s r 'claude -p once'",
        "touch ran",
        "M=a; if true; then M=b; fi; claude --model $M /loop 5m /x",
        "tmux new -ds r claude",
    ],
)
def test_what_cannot_be_carried_over_is_named_and_never_run(home, line):
    result = agentunits("import", "-", stdin=f"#!/bin/sh\n{line}\n")
    assert (result.returncode, result.stdout, "stdin:2: not carried over" in result.stderr) == (1, "", True)
    assert not (home / "ran").exists()


def test_cron_jobs_that_only_look_like_agents_and_values_that_need_care(home):
    text = "A_TOKEN=x\n@daily claude update\n@daily C=~/c claude -p x --allowedTools 'Bash(f(1)),mcp__a.b'\n"
    Path("crontab").write_bytes(b"# caf\xe9\n" + text.encode() + b"@daily caf\xe9\n")
    result = agentunits("import", "crontab", "-o", "fleet.toml")
    update, agent = tomllib.loads(Path("fleet.toml").read_text())["roles"].values()
    assert (update["command"], agent["env"]["C"]) == ("claude update", f"{home}/c")
    assert agent["allowed_tools"] == ["Bash(f(1))", "mcp__a.b"]
    assert all(words in result.stderr for words in ("move A_TOKEN", "crontab:5: not carried over, as it is not UTF-8"))
    assert "exists already" in agentunits("import", "crontab", "-o", "fleet.toml").stderr
