"""How a turn ended, and the report that a C cycle ends with."""

from typing import Any, NamedTuple

from agentunits.claude.turn import Turn
from agentunits.text import one_line

CYCLE = "cycle"
GOOD = ("ok", "idle")
BAD = ("failed", "timeout")
REFUSED = ("limited", "unauthorized")
OUTCOMES = {"done": "ok", "idle": "idle", "failed": "failed", "needs_human": "ok"}
NO_REPORT = "no report"

REPORT_SCHEMA = {
    "type": "object",
    "required": ["action", "target", "summary", "result"],
    "properties": {
        "action": {"type": "string", "description": "A short verb for what you did. The same work gets the same verb."},
        "target": {"type": "string", "description": "What you did it to: a file, an issue, a host. Empty if idle."},
        "summary": {"type": "string", "description": "One or two sentences for a person."},
        "result": {"enum": list(OUTCOMES)},
        "context": {"type": "object", "description": "Replaces the saved context whole. Leave it out to keep that."},
    },
}


class Report(NamedTuple):
    action: str
    target: str
    summary: str
    result: str
    context: dict[str, Any] | None
    usd: float


def parse_report(data: dict[str, Any]) -> Report:
    result, context, usd = str(data.get("result")).strip().lower(), data.get("context"), data.get("usd") or 0
    if result not in OUTCOMES:
        raise ValueError(f'its "result" must be one of {", ".join(OUTCOMES)}')
    if not isinstance(context, dict | None):
        raise ValueError('its "context" must be an object')
    if not isinstance(usd, int | float) or not 0 <= usd < 1e9:
        raise ValueError('its "usd" must be a number, zero or more')
    action, target, summary = (str(data.get(name) or "") for name in ("action", "target", "summary"))
    return Report(one_line(action, 100), one_line(target, 200), one_line(summary, 500), result, context, usd)


class Result:
    def __init__(self, outcome: str, reason: str = "", turn: Turn | None = None, report: Report | None = None) -> None:
        self.outcome, self.reason, self.turn, self.report = outcome, reason, turn or Turn(), report
        self.gate_saw = ""  # a checksum of the output of when_changed
        self.watched = 0  # the latest change in the watched paths, as the cycle began

    @property
    def summary(self) -> str:
        return self.report.summary if self.report else one_line(self.turn.answer)


def reported(report: Report, turn: Turn) -> Result:
    reason = {"failed": report.summary or "it reported a failure", "idle": ""}.get(report.result, report.result)
    return Result(OUTCOMES[report.result], reason, turn, report)
