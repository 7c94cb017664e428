"""The sandbox, secrets, and what agents write."""

import json

import pytest

from rig.box import HOOK, until
from rig.fleets import program, role

BYPASS = {"permission_mode": "bypassPermissions", "sandbox": True}


def attempts(box):
    """Shell lines that an agent tries, each with whether it should work."""
    runtime = box.env["XDG_RUNTIME_DIR"]
    connect = "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'"
    return {
        "touch mine": True,
        f"touch {box.state}/r/memory/note": True,
        f"touch {box.home}/extra/file": True,
        "touch /tmp/scratch && git status": True,
        "touch ~/outside": False,
        "systemd-run --user true": False,
        f"{connect} {runtime}/agentunits/agents/other/control": False,
        f"{connect} {runtime}/agentunits/agents/r/control": False,
        "echo >> fleet.toml": False,
        "mv fleet.toml moved": False,
        f"touch {box.units}/planted.service": False,
        f"ls {box.state}/_snapshot/r.toml": False,
        f"ls {box.state}/ledger.sqlite": False,
        "echo {} > ~/.claude/settings.json": False,
        "echo {} > ~/.claude.json": False,
        "touch ~/.claude/commands/planted.md": False,
        "touch dotfiles/agents/planted.md": False,
        "mv dotfiles moved": False,
        "echo {} > extra.json": False,
        "touch .claude/settings.json": False,
        "mv .claude moved": False,
        "echo {} > .mcp.json": False,
        "echo obey > CLAUDE.md": False,
        "touch .git/hooks/pre-commit": False,
        "git config core.fsmonitor planted": False,
        "mv .git moved": False,
        "pgrep -f 'agentunits[.]unit'": False,
    }


@pytest.mark.parametrize("mode", "AC")
def test_a_sandboxed_agent_writes_only_where_it_may(box, mode):
    box.run("git", "init", "-q")
    box.mkdir(box.home / "extra")
    box.write(box.home / ".claude/settings.json", json.dumps({"skipDangerousModePermissionPrompt": True}))
    box.write(box.home / ".claude/commands/try.md", "RUN sh try.sh")
    box.write("try.sh", "".join(f"({line}) >/dev/null 2>&1; echo $? >> codes\n" for line in attempts(box)))
    (box.home / ".claude/agents").symlink_to(box.mkdir(box.work / "dotfiles/agents"))
    box.write("extra.json", "{}")
    gate = "touch ~/from-the-gate; test -e go"
    box.apply(
        role("other", "A", args="--settings extra.json")
        + role("r", mode, prompt="/try", when=gate, writable="~/extra", **BYPASS)
    )
    box.cycles("other", 1)
    box.write("go", "")
    assert box.cycle("r")["tokens"] > 0
    worked = dict(zip(attempts(box), (code == "0" for code in (box.work / "codes").read_text().split()), strict=True))
    assert worked == attempts(box)
    assert not (box.home / "from-the-gate").exists()
    if mode == "A":  # saving a file as editors do takes its seal away
        box.write_fleet((box.work / "fleet.toml").read_text())
        until(lambda: len(box.journal("r", "spawn")) == 2)
        assert "resumed" in box.journal("r", "spawn")[1]["MESSAGE"]
        (box.work / "codes").unlink()
        box.cycle("r")
        assert [code == "0" for code in (box.work / "codes").read_text().split()] == list(attempts(box).values())


def test_a_sandbox_that_cannot_be_enforced_refuses_to_start(box):
    box.write(
        box.home / ".local/bin/bwrap", "#!/bin/sh\necho 'bwrap: no permissions to create a namespace' >&2\n", 0o755
    )
    roles = (
        role("a", "A", sandbox=True)
        + role("c", sandbox=True, memory_max="1G")
        + role("wide", workdir="~", sandbox=True)
    )
    roles += role("inner", sandbox=True, memory_dir=".claude/memory")
    box.apply(roles + role("login", sandbox=True, env={"CLAUDE_CODE_OAUTH_TOKEN": ""}, billing="subscription"))
    for name, why in {"a": "no permissions", "c": "no permissions", "wide": "narrower", "login": "setup-token"}.items():
        assert why in box.reaches(name, "failing")["reason"]
    assert "must stay read-only" in box.reaches("inner", "failing")["reason"]
    assert not box.api.requests
    assert box.show("agents-c.service", "MemoryMax") == str(2**30)
    doctor = box.cli("doctor", check=False).stdout
    assert "c will not start" in doctor
    can_cap = (
        "memory"
        in box.run("cat", "/sys/fs/cgroup/user.slice/user-4321.slice/user@4321.service/cgroup.controllers").stdout
    )
    assert ("no memory controller" in doctor) != can_cap


def test_a_sandboxed_program_can_read_its_state_and_report(box):
    script = 'cat "$AGENTUNITS_STATE" && ! touch ~/outside && echo \'{"result": "idle"}\' > "$AGENTUNITS_REPORT"'
    box.apply(program("r", script, sandbox=True))
    assert box.cycles("r", 1)[0]["outcome"] == "idle"
    assert box.cli("doctor").returncode == 0


def test_secrets_and_escape_sequences_reach_no_output_of_ours(box):
    box.write(".env", "FROM_FILE=s3cret-one\n")
    say = "s3cret-one s3cret-two \x1b]0;title\x07\x1b[2J\x9b[bold]"
    box.api.script = lambda _: f"RUN echo s3cret-two\nSAY {say}"
    fleet = (
        f'[fleet]\nnotify = "json://{HOOK}/s3cret-three"\n[defaults]\nenv_file = ".env"\nenv = {{ B = "s3cret-two" }}\n'
    )
    fleet += role("a", "A") + role("c", ping_url=f"http://{HOOK}/s3cret-four")
    box.write_fleet(fleet + role("p", prompt=None, every="1s", command='printf "$FROM_FILE $B \\033[2J" >&2; false'))
    shown = box.cli("render", "--diff").stdout + box.cli("apply").stdout
    for name in "ac":
        box.cycles(name, 1)
    shown += until(lambda: [body for path, body in box.api.received if "three" in path])[0]
    for command in (
        "status",
        "history",
        "logs",
        "state c",
        "peek a",
        "usage",
        "doctor",
        "status --json",
        "history --json",
    ):
        shown += box.cli(*command.split(), check=False).stdout
    shown += box.run("journalctl", "--user", "-o", "cat").stdout + box.systemctl("status", "agents-a")
    shown += "".join([*box.processes(), *(path.read_text() for path in box.units.glob("agents*"))])
    assert "${FROM_FILE} ${B} \\x1b" in shown
    assert [text for text in ("s3cret", "\x1b", "\x07", "\x9b") if text in shown] == []
