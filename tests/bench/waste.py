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


def requests():
    with Box() as box:
        folders = {name: prepare(box, name) for name in ("A", "C", "loop")}
        keys = {"prompt": PROMPT, "every": "1s", "workdir": "{role}", "allowed_tools": "Bash"}
        box.apply("".join(role(mode, mode, when='sh ../tick && test -n "$(ls inbox)"', **keys) for mode in "AC"))
        theirs = sleep_loop(box, folders["loop"])
        for mode in "AC":
            until(lambda: len(box.history(mode)) >= CYCLES, 300)  # noqa: B023
            assert len(list(folders[mode].glob("done/*"))) == CYCLES / 10, "work was missed"
            report(
                f"Requests in {CYCLES} gated {mode} cycles, 1 in 10 with work",
                len(box.api.of(mode)),
                theirs,
                "sleep loop",
                "",
                1 / 8,
            )


def limit():
    with Box() as box:
        box.api.fault, box.api.limit = "limit", {"reset": int(time.time()) + 3600}
        box.apply(role("C", every="1s"))
        theirs = sleep_loop(box, prepare(box, "loop"))
        box.cycles("C", CYCLES, ["limited", "skipped"])
        report(f"Requests in {CYCLES} cycles under a limit", len(box.api.of("C")), theirs, "sleep loop", "", 0.5)
