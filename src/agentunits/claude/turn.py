"""What claude's events say about one turn. The -p stream and the transcript have the same shapes."""

import json
import os
import re
from typing import Any

from agentunits.text import one_line

Event = dict[str, Any]

# Calls that keep the books, and are no sign that an agent found work.
HOUSEKEEPING = {"CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Skill", "StructuredOutput", "ToolSearch"}
TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
MODEL_TOKEN_KINDS = ("inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
NO_LOGIN = ("authentication_failed", "oauth_org_not_allowed")
OVER_BUDGET, ON_OVERAGE = "its budget is used up", "paid overage has begun"
FILE_TOOLS = ("Edit", "Write", "NotebookEdit")


def parse(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def describe_call(name: str, arguments: Event) -> str:
    keys = ("command", "file_path", "pattern", "url", "skill", "query", "description", "prompt")
    return f"{name} {next((arguments[key] for key in keys if arguments.get(key)), '')}".strip()


def allow_rule(name: str, arguments: Event) -> str:
    """A narrow permission rule that would have let this call through."""
    if name == "Bash" and (words := re.match(r"\s*[\w./-]+( [a-z][a-z-]*(?=\s|$))?", str(arguments.get("command")))):
        with_verb = len(str(arguments["command"]).split()) > 2 or words[0].startswith(("git ", "gh ", "npm "))
        return f"Bash({words[0].strip() if with_verb else words[0].split()[0]} *)"
    if name in (*FILE_TOOLS, "Read") and (path := arguments.get("file_path") or arguments.get("notebook_path")):
        folder = os.path.dirname(str(path))
        return f"{'Read' if name == 'Read' else 'Edit'}({'/' if os.path.isabs(folder) else ''}{folder or '.'}/**)"
    if name == "WebFetch" and (host := re.match(r"\w+://([^/:]+)", str(arguments.get("url")))):
        return f"WebFetch(domain:{host[1]})"
    return f"Skill({arguments.get('skill')})" if name == "Skill" else name


class Turn:
    def __init__(self) -> None:
        self.answer = self.error = self.model = self.version = self.unknown_command = ""
        self.used_tools = self.overage = self.overage_passed_on = False
        self.tokens = self.context = 0
        self.usd = 0.0
        self.denied: list[str] = []
        self.failed_servers: list[str] = []
        self.rejection: Event | None = None  # Claude's rate_limit_info, when it names a limit that has been reached
        self.windows: dict[str, tuple[float, float]] = {}  # percent used, and when it resets
        self.result: Event | None = None
        self.booked = (0, 0.0)  # the tokens and dollars that are in the ledger
        self.counted: dict[str, int] = {}  # each block of a message repeats its usage

    def successor(self) -> "Turn":
        """The next turn of the same conversation."""
        turn = Turn()
        turn.model, turn.version, turn.context = self.model, self.version, self.context
        turn.counted = dict(list(self.counted.items())[-20:])
        return turn

    def feed(self, event: Event) -> list[str]:
        """Take in an event. Returns the tool calls that it makes, described."""
        match event:
            case {"type": "assistant", "message": dict(message)}:
                return self._assistant(event, message)
            case {"type": "system", "subtype": "init"}:
                self.version, self.model = event.get("claude_code_version", ""), event.get("model", "")
                servers = event.get("mcp_servers", [])
                self.failed_servers = [each["name"] for each in servers if each["status"] in ("failed", "needs-auth")]
            case {"type": "attachment", "attachment": {"failedMcpServers": list(servers)}}:
                self.failed_servers = [each["name"] for each in servers]
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                self._limits(info)
            case {"type": "result"}:
                self._result(event)
        return []

    def _assistant(self, event: Event, message: Event) -> list[str]:
        usage = message.get("usage") or {}
        size = sum(usage.get(kind) or 0 for kind in TOKEN_KINDS)
        self.tokens += size - self.counted.get(message.get("id", ""), 0)
        self.counted[message.get("id", "")] = size
        blocks = message.get("content") or []
        calls = [block for block in blocks if block.get("type") == "tool_use"]
        self.used_tools |= any(call["name"] not in HOUSEKEEPING for call in calls)
        if not (event.get("parent_tool_use_id") or event.get("isSidechain")):
            self.error = event.get("error") or ""
            self.context = size or self.context
            self.answer = "".join(block.get("text", "") for block in blocks) or self.answer
            self._limits(event.get("quotaLimits") or {})
        shown = (call for call in calls if call["name"] != "StructuredOutput")
        return [describe_call(call["name"], call.get("input") or {}) for call in shown]

    def _limits(self, info: Event) -> None:
        if info.get("status") == "rejected" and (info.get("rateLimitType") or info.get("resetsAt")):
            self.rejection = info
        self.overage = self.overage or bool(info.get("isUsingOverage"))
        for name, window in (info.get("unifiedWindows") or {}).items():
            if window.get("resetsAt") and window.get("utilization") is not None:
                self.windows[name] = (round(window["utilization"] * 100, 2), window["resetsAt"])

    def _result(self, event: Event) -> None:
        self.result = event
        self.usd = event.get("total_cost_usd") or 0.0
        if models := event.get("modelUsage"):  # this also counts helper requests, which have no event
            self.tokens = sum(usage.get(kind) or 0 for usage in models.values() for kind in MODEL_TOKEN_KINDS)
        for denial in event.get("permission_denials") or []:
            self.denied.append(allow_rule(denial["tool_name"], denial.get("tool_input") or {}))
        if event.get("is_error") or event.get("subtype") != "success":
            self.error = self.error or event.get("subtype") or "error"
            self.answer = event.get("result") or "; ".join(map(str, event.get("errors") or [])) or self.error
        elif not event.get("num_turns"):
            self.error = "no_turns"
            self.answer = f"the model was never asked: {event.get('result') or 'no reason given'}"

    def failure(self) -> tuple[str, str] | None:
        """The outcome and its reason, if the turn went wrong. Told by fields, never by wording."""
        if self.error == "error_max_budget_usd":
            return "interrupted", OVER_BUDGET
        if self.error == "rate_limit" and self.rejection:  # a 429 without one is only a busy server
            return "limited", one_line(self.answer)
        if self.error in NO_LOGIN:
            return "unauthorized", one_line(self.answer)
        if self.unknown_command:
            return "failed", f"claude has no command /{self.unknown_command} in this workdir"
        if self.error:
            return "failed", one_line(self.answer or self.error)
        return None
