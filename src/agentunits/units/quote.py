"""systemd's quoting, which differs from one setting to the next."""

import re

from agentunits.errors import BadInput


def word(text: str) -> str:
    """One argument in an Exec*= line."""
    text = text.replace("%", "%%").replace("$", "$$")
    if re.fullmatch(r"[\w@%+=:,./-]+", text, re.ASCII):
        return text
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", text) + '"'


def program(path: str) -> str:
    """The first word of an Exec*= line, where systemd is stricter and expands no variables."""
    if re.search(r"[\x00-\x1f\x7f\"'\\]", path):
        raise BadInput(f"systemd cannot run {path!r}: its path has a quote or a backslash. Install it elsewhere.")
    return word(path).replace("$$", "$")


def bare(text: str) -> str:
    """The value of a setting that takes no quotes, such as a path."""
    if re.search(r"[\x00-\x1f\x7f]|\\$|\s$", text):
        raise BadInput(f"systemd cannot take {text!r}: it has a control character, or ends in a space or backslash.")
    return text.replace("%", "%%")


def duration(seconds: float) -> str:
    for size, unit in ((3600, "h"), (60, "min"), (1, "s")):
        if seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{round(seconds * 1000)}ms"
