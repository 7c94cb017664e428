"""The command line, with no systemd."""

import subprocess
import sys


def agentunits(*arguments, stdin="", env=None):
    command = [sys.executable, "-m", "agentunits", *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, env=env)
    assert "Traceback" not in result.stderr
    return result
