"""A-mode with the real claude."""

import json
import time

from rig.box import until
from rig.fleets import role


def test_the_loop_does_work_and_goes_on_once_after_a_clear(box):
    skill = "---\nname: work\ndescription: Work\nallowed-tools: Bash(mktemp *)\n---\nRUN mktemp -p . made.XXXX\n"
    box.write(".claude/skills/work/SKILL.md", skill)
    box.api.script = lambda _: "SAY before-the-clear"
    box.apply(role("r", "A", prompt="/work", every="1m", save_memory_every="never"))
    box.cycles("r", 2, ["ok"], 180)
    assert "before-the-clear" in box.api.requests[-1].text

    box.api.script = lambda _: ""
    box.systemctl("start", "agents-r-clear.service")
    cleared, done = time.time(), len(box.cycles("r", 2))
    box.cycles("r", done + 1, ["ok"])
    assert "before-the-clear" not in box.api.of("r", cleared)[0].text
    assert len(list(box.work.glob("made.*"))) == done + 1
    assert sum("/loop</command-name>" in prompt for prompt in box.api.prompts("r")) == 1
    until(lambda: box.status("r")["loops"] == 1)
    transcripts = "".join(path.read_text() for path in box.home.glob(".claude/projects/*/*.jsonl"))
    assert transcripts.count('"turnOrigin":"scheduled"') >= 2  # real fires, not cycles that the host stood in for


def test_it_is_back_after_a_kill_of_claude_or_of_the_host(box):
    box.apply(role("r", "A", every="2s"))
    for victim in (box.claude_pid, box.host_pid):
        box.cycles("r", len(box.history("r")) + 1)
        host = box.host_pid("r")
        box.kill(victim("r"))
        until(lambda: box.host_pid("r") not in (0, host))  # noqa: B023
    box.cycles("r", len(box.history("r")) + 1)
    assert not any("\x1b" in entry["MESSAGE"] or "───" in entry["MESSAGE"] for entry in box.journal())


def test_ticks_do_not_pile_up_and_a_clear_waits_for_the_turn(box):
    box.api.fault = "hang"
    box.apply(role("r", "A", save_memory_every="never"))
    until(lambda: box.api.requests)
    for _ in range(3):
        box.cli("run", "r")
    clear = box.spawn("systemctl", "--user", "start", "agents-r-clear.service")
    until(lambda: box.show("agents-r-clear.service", "ActiveState") == "activating")
    assert (box.status("r")["state"], box.journal("r", "clear")) == ("working", [])
    box.api.release()
    assert clear.wait(60) == 0
    assert (len(box.journal("r", "clear")), len(box.api.requests)) == (1, 1)


def test_awkward_prompts_arrive_as_written(box):
    prompts = {
        "shell": "!touch made \"x\" '$HOME' 100% é日🙂 \\",
        "long": "\n".join(f"  line {number} " + "z" * (number * 7 % 900) for number in range(150)).strip(),
    }
    box.apply("".join(role(name, "A", prompt=prompt) for name, prompt in prompts.items()))
    for name, prompt in prompts.items():
        box.cycles(name, 1)
        assert box.api.prompts(name)[0].strip() == prompt
    assert not (box.work / "made").exists()


def test_a_missing_command_fails_the_cycle(box):
    box.apply(role("r", "A", prompt="/nosuch"))
    assert "no command /nosuch" in box.cycles("r", 1, ["failed"])[0]["reason"]
    assert not box.api.requests


def test_the_users_own_settings_and_hooks_are_kept_and_cannot_silence_ours(box):
    box.write(box.home / ".claude/settings.json", json.dumps({"disableAllHooks": True}))
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch stopped"}]}]}}
    box.apply(role("r", "A", args=["--settings", json.dumps(theirs)]))
    box.cycles("r", 1)
    assert (box.work / "stopped").exists()


def test_a_tick_waits_for_a_host_that_is_far_back_in_the_queue_of_starts(box):
    queue = f"{time.monotonic() + 36} thirty-other-roles"
    box.run("sh", "-c", 'cd "$XDG_RUNTIME_DIR" && mkdir agentunits && cat > agentunits/_starts', stdin=queue)
    box.apply(role("r", "A", every="24h"))
    box.cycles("r", 1)


def test_a_command_whose_shell_preamble_fails_fails_the_cycle(box):
    box.command("work", "The latest: !`git log -1`")
    box.apply(role("r", "A", prompt="/work"))
    assert "not a git repository" in box.cycles("r", 1, ["failed"])[0]["reason"]
    box.reaches("r", "failing")


def test_every_firing_of_the_clear_timer_is_the_timers_and_so_waits_out_a_pause(box):
    box.apply(role("r", "A"))
    box.cycles("r", 1)
    box.cli("pause")
    box.write(box.units / "agents-r-clear.timer.d/often.conf", "[Timer]\nOnCalendar=*:*:0/3\n")
    box.systemctl("daemon-reload")
    until(lambda: box.run("journalctl", "--user-unit", "agents-r-clear").stdout.count("Finished") >= 3)
    assert (box.journal("r", "clear"), len(box.api.requests)) == ([], 1)


def test_a_cycle_that_a_hook_of_the_users_ends_on_purpose_has_gone_well(box):
    hook = {"type": "command", "command": """echo '{"continue": false}'"""}
    box.write(".claude/settings.json", json.dumps({"hooks": {"PostToolUse": [{"hooks": [hook]}]}}))
    box.apply(role("r", "A", prompt="RUN true", allowed_tools=["Bash"]))
    assert until(lambda: box.history("r"))[0]["outcome"] == "ok"
    assert len(box.api.requests) == 1
