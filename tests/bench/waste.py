"""Requests that reach the model for nothing."""

import time

from bench.tools import report
from rig.box import Box, until
from rig.fleets import role

CYCLES = 30
# Counts a cycle, and puts work in the inbox at every tenth.
TICK = f"""n=$(($(cat count 2>/dev/null || echo 0) + 1)); [ $n -le {CYCLES} ] || exit 1
echo $n > count; [ $((n % 10)) != 5 ] || touch inbox/$n
"""
PROMPT = "RUN mv inbox/* done/"
GATE = 'sh ../tick && test -n "$(ls inbox)"'
GATED = {"prompt": PROMPT, "every": "1s", "workdir": "{role}", "allowed_tools": "Bash", "when": GATE}


def sleep_loop(box, folder):
    line = f"while sh ../tick; do claude -p '{PROMPT}' --allowedTools Bash </dev/null; sleep 1; done; touch over"
    box.run("tmux", "new-session", "-d", "-c", folder, line)
    until((folder / "over").exists, 300)
    return len(box.api.of(""))


def prepare(box, name):
    box.write("tick", TICK)
    for part in ("inbox", "done"):
        box.mkdir(box.work / name / part)
    return box.work / name


def compare(box, name, folder, theirs, what):
    until(lambda: len(box.history(name)) >= CYCLES, 90 * CYCLES, 2)
    assert len(list(folder.glob("done/*"))) == CYCLES / 10, "work was missed"
    report(f"Requests in {CYCLES} gated {what}", len(box.api.of(name)), theirs, "sleep loop", "", 1 / 8)


def requests():
    with Box() as box:
        folders = {name: prepare(box, name) for name in ("A", "C", "loop")}
        box.apply("".join(role(mode, mode, **GATED) for mode in "AC"))
        theirs = sleep_loop(box, folders["loop"])
        for mode, what in (("C", "C cycles"), ("A", "A cycles on a timer")):
            compare(box, mode, folders[mode], theirs, what)


def loop():
    """As `requests`, on Claude's own /loop. That fires once a minute at most, so this takes half an hour."""
    with Box() as box:
        folders = {name: prepare(box, name) for name in ("A", "loop")}
        box.command("work", PROMPT)
        box.apply(role("A", "A", **GATED | {"prompt": "/work", "every": "1m"}))
        compare(box, "A", folders["A"], sleep_loop(box, folders["loop"]), "A cycles on /loop")


def limit():
    with Box() as box:
        box.api.fault, box.api.limit = "limit", {"reset": int(time.time()) + 3600}
        box.apply(role("C", every="1s"))
        theirs = sleep_loop(box, prepare(box, "loop"))
        box.cycles("C", CYCLES, ["limited", "skipped"])
        report(f"Requests in {CYCLES} cycles under a limit", len(box.api.of("C")), theirs, "sleep loop", "", 0.5)
