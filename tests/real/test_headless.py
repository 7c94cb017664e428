"""C-mode with the real claude."""

import json

from rig.fleets import role


def test_a_cycle_lands_in_the_ledger_and_the_journal(box):
    box.apply(role("r", prompt="RUN touch made\nSAY Made it.", allowed_tools=["Bash(touch *)"], model="haiku"))
    [cycle] = box.cycles("r", 1)
    assert (box.work / "made").exists()
    assert (cycle["summary"], cycle["tokens"]) == ("Made it.", sum(request.tokens for request in box.api.requests))
    assert cycle["usd"] > 0
    assert "haiku" in box.api.requests[0].body["model"]
    lines = box.run("journalctl", "--user-unit", "agents-r", "-o", "cat").stdout
    assert all(line in lines for line in ("cycle started", "> Bash touch made", "Made it.", " tokens"))
    assert box.journal("r", "end")[0]["AGENTUNITS_OUTCOME"] == cycle["outcome"]


def test_errors_are_told_by_their_fields(box):
    box.api.fault = lambda request: {"limited": "limit", "unauthorized": "auth", "failed": "busy"}.get(request.role)
    names = ("limited", "unauthorized", "failed")
    env = {name: {"CLAUDE_CODE_MAX_RETRIES": 0, "CLAUDE_CODE_OAUTH_TOKEN": name} for name in names}
    box.apply("".join(role(name, env=env[name]) for name in names) + role("typo", prompt="/nosuch"))
    for name in names:
        assert box.cycles(name, 1, [name])
    assert "no command /nosuch" in box.cycles("typo", 1, ["failed"])[0]["reason"]


def test_no_api_key_is_used_unless_the_role_asks(box):
    settings = {"env": {"ANTHROPIC_AUTH_TOKEN": "paid", "CLAUDE_CODE_USE_BEDROCK": "1"}, "apiKeyHelper": "echo paid"}
    box.write(box.home / ".claude/settings.json", json.dumps(settings))
    box.write("keys.env", "\ufeffANTHROPIC_API_KEY=paid\r\n")
    box.systemctl("set-environment", "ANTHROPIC_API_KEY=paid", "CLAUDE_CODE_USE_VERTEX=1")
    paying = {"CLAUDE_CONFIG_DIR": str(box.home / "other"), "CLAUDE_CODE_USE_VERTEX": ""}
    box.apply(
        '[defaults]\nenv_file = "keys.env"\n' + role("c") + role("a", "A") + role("api", billing="api", env=paying)
    )
    for name in ("a", "c", "api"):
        box.cycles(name, 1)
    assert {request.role for request in box.api.requests if "paid" in str(request.headers)} == {"api"}
    assert json.loads((box.home / ".claude/settings.json").read_text()) == settings


def test_a_console_login_is_not_spent_as_a_subscription(box):
    box.write(box.home / ".claude.json", json.dumps({"primaryApiKey": "paid"}))
    box.apply(role("r", env={"CLAUDE_CODE_OAUTH_TOKEN": ""}))
    assert "Console API key" in box.cycles("r", 1, ["failed"])[0]["reason"]
    assert not box.api.requests


def test_an_agent_cannot_edit_what_runs_it(box):
    source = box.work / "odd [name] (1)/fleet.toml"
    ours = [
        source,
        box.units / "agents-new.service",
        box.state / "_snapshot/new.toml",
        box.state.with_name("other") / "_snapshot/new.toml",
    ]
    allowed = [box.work / "notes.txt", box.state / "r/memory/notes.md"]
    calls = [f"CALL Read {json.dumps({'file_path': str(source)})}"]
    calls += [f"CALL Write {json.dumps({'file_path': str(path), 'content': 'taken over'})}" for path in ours + allowed]
    box.write(source, role("r", prompt="\n".join(calls), allowed_tools=["Read", "Write"], workdir=".."))
    box.cli("apply", "-f", source)
    box.cycles("r", 1)
    assert [path for path in ours + allowed if path.exists() and path.read_text() == "taken over"] == allowed


def test_a_tool_that_is_not_allowed_does_not_run(box):
    box.apply(role("r", prompt="RUN touch made"))
    box.cycles("r", 1)
    assert not (box.work / "made").exists()
