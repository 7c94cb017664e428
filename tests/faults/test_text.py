"""Whatever users write arrives byte for byte, or is refused by name."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from rig.box import until
from rig.fleets import role

AWKWARD = [*" \"'%$\\\n\t;#-é日🙂`", "%h", "$HOME", "${X}", "\\n", "a"]
texts = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=8).map("".join)


def test_prompts_values_and_paths_survive_real_units(box):
    log, arrived = box.home / "standin.log", []

    @settings(max_examples=12)
    @given(texts, texts, texts)
    def check(prompt, value, name):
        prompt, place = f"-{prompt}", box.mkdir(box.home / f"p{name}")
        workdir = box.mkdir(place / f"w{name}")
        text = role("r", claude="standin", prompt=prompt, env={"V": value}, workdir=str(workdir), args=["--x", value])
        where = {"cwd": place, "XDG_STATE_HOME": place}
        box.write(place / "fleet.toml", text)
        log.unlink(missing_ok=True)
        result = box.cli("apply", check=False, **where)
        if result.returncode:
            assert (result.returncode, "systemd cannot take" in result.stderr) == (2, True)
            assert any(ord(char) < 32 for char in name)
            return
        box.cli("run", "r", "--wait", **where)
        seen = json.loads(until(log.read_text).splitlines()[-1])
        assert (seen["prompt"], seen["env"]["V"], seen["cwd"], seen["argv"][-1]) == (prompt, value, str(workdir), value)
        arrived.append(name)
        box.cli("down", "--remove", **where)

    check()
    assert len(arrived) >= 4
