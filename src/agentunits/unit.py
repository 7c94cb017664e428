"""What units run: `python -m agentunits.unit VERB SNAPSHOTS [ROLE]`. Each verb imports only what it uses."""

import os
import sys
from pathlib import Path

from agentunits.errors import Error
from agentunits.fleet import snapshot


def main(verb: str, snapshots: str, role: str = "") -> int:
    fleet = snapshot.read_fleet(Path(snapshots))
    job = snapshot.read_job(fleet, role)
    if verb == "host":
        from agentunits.host import start

        return start.host(job)
    if verb in ("tick", "clear"):
        from agentunits.host import client

        client.ask(job, verb, patience=30, by_unit=os.environ.get("TRIGGER_UNIT", ""))
        return 0
    from agentunits.cycle import run

    return run.killed(job, os.environ["SERVICE_RESULT"]) if verb == "killed" else run.cycle(job)


if __name__ == "__main__":
    try:
        code = main(*sys.argv[1:])
    except (Error, OSError) as error:
        print(f"<3>{error}", file=sys.stderr)
        code = 1
    os._exit(code)  # tearing the interpreter down would only delay the next start
