"""Every decision about an A role. Pure: events and the time go in, actions come out.

After any event, call `step`. It leaves its actions in `actions`, and in `wake_at` the time for the next step.
"""

from collections import deque
from dataclasses import dataclass
from math import inf

from agentunits.cycle.result import GOOD, REFUSED
from agentunits.fleet.model import Role
from agentunits.host import loop
from agentunits.host import signals as s
from agentunits.text import span

START_PATIENCE = 120
TYPING_PATIENCE = 30
PERSON_PAUSE = 5  # since their last key, before we type
PERSON_GONE = 30  # before we take a dialog for left open
CLEAR_PATIENCE = 600  # with a draft or a dialog in the way
SAVE_PATIENCE = 6 * 3600  # longer than a five-hour limit
RETRY, SAVE_TRIES = 60, 3

SAVE_PROMPT = (
    "Save to your memory folder whatever from this conversation you will still need: decisions, open work, "
    "lessons. The conversation is cleared from time to time. If nothing is new, say so. Do nothing else."
)
NOBODY_THERE = "Nobody is attached to answer. Go on without this, or say what you need and end the turn."
ARMING_TOOLS = ("CronCreate", "CronDelete", "CronList", "ToolSearch")
SUBAGENT_TOOLS = ("Agent", "Task", "Workflow")


@dataclass(eq=False, repr=False)
class Turn:
    kind: str
    started: float
    progress: float
    doing: str = ""
    in_tool: bool = False
    asked_person: bool = False
    stopped: float = inf
    accounted: bool = False  # the status line has come since it stopped


@dataclass(eq=False, repr=False)
class Errand:
    """Something to put to claude: first admitted, then pasted, then entered, then confirmed by a hook."""

    kind: str
    text: str = ""
    ticket: s.Ticket = None  # of the sender, or of the hook that holds a loop fire
    note: str = ""
    stage: str = "asking"
    since: float = 0


class Machine:
    def __init__(self, role: Role, memory: s.Memory, now: float, *, fresh: bool) -> None:
        self.role, self.memory, self.now = role, memory, now
        self.actions: list[s.Action] = []
        self.wake_at = inf
        self.view = s.View(box="none")
        self.loop = loop.Loop(role, fresh, memory.last_cycle, now)
        self.ready = self.over = False
        self.born = self.idle_since = self.pasted_at = now
        self.turn: Turn | None = None
        self.errand: Errand | None = None
        self.blocked = ""
        self.cycle_at = inf
        self.clear_why, self.clear_since = "", inf
        self._prompts: deque[tuple[s.Ticket, str]] = deque()
        self._sends: deque[tuple[s.Ticket, str]] = deque()
        self._waiting: dict[str, list[s.Ticket]] = {s.CYCLE: [], s.CLEAR: [], "drain": []}
        self._draining: set[s.Ticket] = set()
        self._hurry = self._dismiss = self._by_restart = False
        self._save_tries = 0
        self._own_turns_at = self._hands_off_until = 0.0
        self._frozen_since = self._draft_since = self._busy_since = self._boxless_since = inf
        self._background_since, self._last_progress = inf, now
        self._pasted, self._enter_used = "", -inf
        self._leaving: tuple[float, s.Exit] | None = None
        self._ended = s.OTHER
        self._cycle_ended = self._cycle_before = memory.last_cycle

    # What claude's hooks say

    def session_started(self, now: float, source: str) -> None:
        self.now, self.ready = now, True
        if source == "clear":
            self.loop.ids = None  # whether /clear keeps loops differs between versions
            if self.errand and self.errand.text.strip() == "/clear":
                self._taken()
            self._cleared(self.clear_why or "asked by a person")

    def prompt_submitted(self, ticket: s.Ticket, prompt: str) -> None:
        self._prompts.append((ticket, prompt))

    def tool_called(self, now: float, ticket: s.Ticket, name: str, doing: str, *, by_subagent: bool = False) -> None:
        self.progressed(now)
        if not by_subagent:
            self._running()
        if turn := self.turn:
            turn.doing, turn.in_tool = doing, name not in SUBAGENT_TOOLS
        # /loop tells the model to run the prompt at once, which would be a cycle that passed no gate.
        refused = bool(turn and turn.kind == s.ARM and name not in ARMING_TOOLS)
        self._do(s.Answer(ticket, not refused, loop.ARM_NOTE if refused else ""))

    def tools_returned(self, now: float) -> None:
        self.progressed(now)
        if self.turn:
            self.turn.in_tool = self.turn.asked_person = False

    def permission_asked(self, ticket: s.Ticket) -> None:
        if self.turn:
            self.turn.asked_person = self.view.attached
        self._do(s.Answer(ticket, self.view.attached, "" if self.view.attached else NOBODY_THERE))

    def compacting(self, now: float, *, done: bool) -> None:
        self.progressed(now)
        if not done and not self.turn:
            self._begin(s.COMPACTION)
        elif done and self.turn and self.turn.kind == s.COMPACTION:
            self.turn.stopped = now

    def stopped(self, now: float, crons: list[s.Cron] | None, *, background: bool = False) -> None:
        """The model has finished, or failed if there is no list of crons."""
        self.progressed(now)
        turn = self._running()
        turn.stopped, turn.accounted, turn.in_tool = now, False, False
        if crons is not None:
            self.loop.listed(now, crons, turn.kind)
            self._background_since = min(self._background_since, now) if background else inf

    def accounted(self) -> None:
        if self.turn:
            self.turn.accounted = True

    def progressed(self, now: float) -> None:
        self.now = self._last_progress = now
        if self.turn:
            self.turn.progress = now

    # What people and timers ask

    def want_cycle(self, at: float, ticket: s.Ticket = None) -> None:
        """One that is asked for during a cycle is that cycle."""
        if ticket:
            self._waiting[s.CYCLE].append(ticket)
        if not (ticket and self.turn and self.turn.kind == s.CYCLE):
            self.cycle_at = min(self.cycle_at, at)

    def tick(self, now: float, ticket: s.Ticket) -> None:
        """From the role's timer, which knows nothing of cycles that came some other way."""
        due = self._cycle_ended + self.role.every
        if due > now + 1 and not (self.turn and self.turn.kind == s.CYCLE):
            self.want_cycle(due)
            self._do(s.Answer(ticket, True))
        else:
            self.want_cycle(now, ticket)

    def want_clear(self, now: float, why: str, ticket: s.Ticket = None, *, hurry: bool = False) -> None:
        if not self.clear_why:
            self.clear_why, self.clear_since, self._save_tries = why, now, 0
        if hurry:
            self._hurry, self._own_turns_at = True, 0
        if ticket:
            self._waiting[s.CLEAR].append(ticket)

    def send(self, ticket: s.Ticket, text: str) -> None:
        self._sends.append((ticket, text))

    def drain(self, ticket: s.Ticket) -> None:
        """Start no turn while this ticket lasts, and answer it when none is running."""
        self._draining.add(ticket)
        self._waiting["drain"].append(ticket)

    def withdraw(self, ticket: s.Ticket) -> None:
        """Whoever held this ticket has gone."""
        self._draining.discard(ticket)
        self._sends = deque(each for each in self._sends if each[0] is not ticket)

    def reconsider(self, now: float) -> None:
        """A pause or a hold may have been lifted."""
        self._own_turns_at = 0
        if self.cycle_at < inf:
            self.cycle_at = max(now, self.memory.last_cycle + self.role.every)

    def interrupt(self, outcome: str, reason: str) -> None:
        if self.turn and self.turn.stopped == inf:
            self._do(s.Press(s.ESCAPE))
            self._hands_off_until = self.now + 2
            self._end(outcome, reason)

    def leave(self, leaving: s.Exit, wait: float = 0) -> None:
        self._leaving = self._leaving or (self.now + wait, leaving)

    # What the host found out

    def admitted(self, now: float, ok: bool, text: str, retry_at: float = inf) -> None:
        """`text` is the note for the agent, or the reason for the refusal."""
        self.now, errand = now, self.errand
        assert errand
        errand.stage, errand.since, errand.note = "admitted", now, text
        if not ok:
            self.errand = None
            if errand.kind == s.CYCLE:
                self.cycle_at = max(retry_at, self.memory.last_cycle + self.role.every)
                self._answer_all(s.CYCLE, True, "")
            else:
                self._own_turns_at = min(retry_at, now + RETRY)
        if errand.ticket:
            self._do(s.Answer(errand.ticket, ok, text))
            if ok:
                self.errand = None
                self._begin(s.CYCLE)

    def judged(self, now: float, outcome: str, *, context_full: bool = False) -> None:
        self.now, kind, memory = now, self._ended, self.memory
        good = outcome in GOOD
        self._dismiss = outcome == "limited"
        if kind == s.CYCLE:
            if outcome in REFUSED:  # it did not use up its period
                memory.last_cycle = self._cycle_before
            else:
                self._cycle_ended = now
            self._answer_all(s.CYCLE, True, "")
        if kind in (s.ARM, s.PRUNE, s.SAVE):
            self._own_turns_at = 0 if good else now + RETRY
            if kind == s.SAVE:
                if outcome not in REFUSED:  # after a limit it can still be saved; after an error, do not keep paying
                    self._save_tries, memory.saved_at = self._save_tries + 1, now
                if good:
                    memory.unsaved = memory.worked = False
            elif not good and outcome not in REFUSED:  # with no list of crons, there is no telling what it did
                self.loop.ids, self.loop.repairs = None, self.loop.repairs + 1
        elif outcome not in REFUSED:
            memory.unsaved = True
            memory.worked |= outcome == "ok" or kind != s.CYCLE
            if context_full:
                self.want_clear(now, "the context is full")

    # Deciding

    def step(self, now: float, view: s.View) -> None:
        self.now, self.view, self.wake_at = now, view, inf
        if self.over:
            return
        self._frozen_since = min(self._frozen_since, now) if view.frozen else inf
        # Both flicker: claude looks busy a moment before a fire's hook, and a frame may arrive in pieces.
        self._busy_since = min(self._busy_since, now) if view.busy and not (self.turn or self.errand) else inf
        self._boxless_since = min(self._boxless_since, now) if view.box == "none" else inf
        if self._past(self._frozen_since + 10):
            self._recover("claude is stopped and does not answer")
        if self.turn:
            self._watch_turn(self.turn)
        if self.actions and isinstance(self.actions[-1], s.End):
            self.wake_at = now  # how that turn went bears on all that follows
            return
        while self._prompts and not (self.turn and self.turn.stopped < inf):
            self._sort_prompt(*self._prompts.popleft())
        if self._leaving:
            if self._past(self._leaving[0]):
                self.over = True
                self._do(self._leaving[1])
            return
        if view.clear_due:
            self.want_clear(now, "daily")
        self._watch_screen()
        if not self.turn and not self.errand:
            if not self.in_background:
                self._answer_all("drain", True, "")
            if self.ready and not self._draining:
                self._choose()
        if self.errand:
            self._carry(self.errand)

    @property
    def typing(self) -> bool:
        """A person's keys must wait, or they would land in the middle of our text."""
        return bool(self.errand and self.errand.stage == "pasted")

    @property
    def in_background(self) -> bool:
        """Subagents are at work, which a restart or a clear would kill. They get the bounds of a turn."""
        bound = min(self._last_progress + self.role.timeout, self._background_since + self.role.max_turn)
        return self._background_since < inf and not self._past(bound)

    def _past(self, moment: float) -> bool:
        """Whether the moment has come. If not, the next step is due no later."""
        if self.now < moment:
            self.wake_at = min(self.wake_at, moment)
        return self.now >= moment

    def _do(self, action: s.Action) -> None:
        self.actions.append(action)

    def _answer_all(self, what: str, ok: bool, text: str) -> None:
        tickets, self._waiting[what] = self._waiting[what], []
        self.actions += [s.Answer(ticket, ok, text) for ticket in tickets]

    def _begin(self, kind: str) -> Turn:
        self.turn, self._dismiss = Turn(kind, self.now, self.now), False
        if kind == s.CYCLE:
            self._cycle_before = self.memory.last_cycle
            self.memory.last_cycle = self.loop.last_try = self.now
            self.cycle_at = inf
        self._do(s.Begin(kind))
        return self.turn

    def _running(self) -> Turn:
        """The turn under way. One may start with no hook (a queued prompt), or go on after a Stop."""
        turn = self.turn or self._begin(s.OTHER)
        turn.stopped = inf
        return turn

    def _end(self, outcome: str = "", reason: str = "") -> None:
        assert self.turn
        self._ended, self.turn, self.idle_since = self.turn.kind, None, self.now
        self._do(s.End(self._ended, outcome, reason))

    def _recover(self, reason: str) -> None:
        self.interrupt("timeout", reason)
        self.leave(s.Exit(reason), wait=1)

    def _watch_turn(self, turn: Turn) -> None:
        view = self.view
        if turn.stopped < inf and (self._prompts or not view.busy):
            # The transcript and the status line are written a moment after the hook.
            if self._past(turn.stopped + (0.4 if turn.accounted or self._prompts else 3)):
                self._end()
            return
        if turn.asked_person and not view.attached:
            self.interrupt("interrupted", "its question was left unanswered")
            return
        if self.blocked and view.box == "none":
            turn.started += self.now - turn.progress  # waiting for a person is not the agent's time
            turn.progress = self.now
        elif turn.in_tool:  # a long tool call is no hang, so long as claude still draws
            turn.progress = max(turn.progress, view.last_output)
        if (
            view.box != "none"
            and not view.busy
            and not view.frozen
            and self._past(max(view.last_output, turn.progress) + 5)
        ):
            self._end("interrupted", "ended from the keyboard, or by another hook")
        elif self._past(turn.progress + self.role.timeout):
            turn.stopped = inf
            self._recover(f"no progress for {span(self.role.timeout)}")
        elif self._past(turn.started + self.role.max_turn):
            turn.stopped = inf
            self._recover(f"the turn ran past max_turn, {span(self.role.max_turn)}")

    def _sort_prompt(self, ticket: s.Ticket, prompt: str) -> None:
        """The hook cannot tell who submitted a prompt, so we must."""
        errand, is_fire = self.errand, self.loop.is_fire(prompt)
        if (
            errand
            and errand.stage == "entered"
            and (loop.same(prompt, errand.text) or not (is_fire or prompt[:1] == "<"))
        ):
            self._do(s.Answer(ticket, True, loop.ARM_NOTE if errand.kind == s.ARM else errand.note))
            self._taken()
            if not self.turn:
                self._begin(errand.kind)
        elif not is_fire or max(self._enter_used, self.now - 3) < self.view.last_enter:
            self._enter_used = self.view.last_enter
            self._do(s.Answer(ticket, True))
            if not self.turn:
                self._begin(s.OTHER if prompt[:1] == "<" else s.PERSON)
        elif not self.loop.ours or not self.loop.fired(self.now, self.memory.last_cycle):
            self._do(s.Answer(ticket, False, "this period has had its cycle"))
        elif errand or self.turn or self._draining or self._leaving:
            self._do(s.Answer(ticket, False, "put off for a moment"))
            if not any(each and each.kind == s.CYCLE for each in (errand, self.turn)):
                self.want_cycle(self.now)
        else:
            self.errand = Errand(s.CYCLE, ticket=ticket)
            self._do(s.Admit(s.CYCLE))

    def _watch_screen(self) -> None:
        view, blocked = self.view, ""
        if view.box != "draft":
            self._draft_since = inf
        if view.box == "none" and view.text and not view.frozen:
            if self.blocked or self._past(max(self._boxless_since + 5, view.last_key + PERSON_GONE)):
                blocked = f'a dialog asks "{view.text}"'
        elif self._past(max(self._draft_since, view.last_key) + 300):
            blocked = "a draft was left in its input box"
        elif not self.ready and self._past(max(self.born, view.last_key) + START_PATIENCE):
            self.leave(s.Exit("claude did not start" if view.box == "none" else "claude does not run our hooks"), 0.1)
        if bool(blocked) != bool(self.blocked):
            self._do(s.Trouble("blocked", blocked))
        self.blocked = blocked
        if blocked and not self.ready:
            self.born = self.now
            self._answer_all(s.CLEAR, False, blocked)
        elif blocked and self._past(max(self.clear_since, view.last_key) + CLEAR_PATIENCE):
            self._renew(f"{self.clear_why}, by a fresh process as {blocked}")

    def _renew(self, why: str) -> None:
        self.leave(s.Exit(why, fresh=True, fault=False))
        self._cleared(why)
        self.wake_at = self.now

    def _cleared(self, why: str) -> None:
        lost = self.memory.unsaved and self.role.save_memory_every < inf
        self.memory.unsaved = self.memory.worked = self._hurry = self._by_restart = False
        self._background_since = inf
        self.memory.saved_at = self.now
        self.clear_why, self.clear_since = "", inf
        self._do(s.Cleared(why + ", without a memory save" * lost))
        self._answer_all(s.CLEAR, True, "its memory could not be saved first" * lost)

    def _choose(self) -> None:
        """With claude idle, start the most pressing errand."""
        view = self.view
        if view.busy:
            if self._past(self._busy_since + 10) and self.now - view.last_output < 2:
                self._running()
            elif self._past(view.last_output + self.role.timeout):
                self._recover("claude froze")
            return
        if not self._past(max(view.last_key + PERSON_PAUSE, self._hands_off_until)):
            return
        if self._dismiss and view.box != "draft":
            # Esc closes the limit menu without choosing, and stops claude from going on by itself at the reset.
            if self._past(view.last_key + PERSON_GONE):
                self._dismiss = False
                self._press(s.ESCAPE)
        elif view.box == "draft" and self._is_own_draft():
            self._press(s.WIPE)  # our own text, put back by an interrupt
        elif errand := self._most_pressing():
            if view.box == "draft":
                self._draft_since = min(self._draft_since, self.now)
            elif view.box == "empty":
                self._start(errand)

    def _is_own_draft(self) -> bool:
        view, draft = self.view, "".join(self.view.text.split())
        ours = ("".join(text.split()) for text in (self._pasted, self.role.prompt))
        # A long draft shows only its last lines.
        unchanged = any(text == draft or (len(draft) > 40 and text.endswith(draft)) for text in ours)
        return view.last_key < self.pasted_at or (bool(draft) and unchanged and not view.attached)

    def _press(self, key: bytes) -> None:
        self._do(s.Press(key))
        self._hands_off_until = self.now + 2  # the same key twice in quick succession means something else
        self._past(self._hands_off_until)

    def _most_pressing(self) -> Errand | None:
        role, memory, may_spend = self.role, self.memory, self._past(self._own_turns_at)
        if self._sends:
            return Errand(s.SEND, self._sends[0][1], self._sends[0][0], stage="admitted")
        if self.clear_why and not self.in_background:
            save_first = (
                memory.unsaved
                and role.save_memory_every < inf
                and self._save_tries < (1 if self._hurry else SAVE_TRIES)
            )
            if save_first and may_spend:
                return Errand(s.SAVE, SAVE_PROMPT)
            if not save_first or self._hurry or self._past(self.clear_since + SAVE_PATIENCE):
                return Errand(s.CLEAR, "/clear", stage="admitted")
        if not self.loop.sound and may_spend and self._may_repair():
            return Errand(*self.loop.repair())
        if self._past(self.cycle_at) or self._past(self.loop.overdue_at(self.idle_since)):
            return Errand(s.CYCLE, role.prompt)
        if memory.worked and may_spend and self._past(memory.saved_at + role.save_memory_every):
            return Errand(s.SAVE, SAVE_PROMPT)
        return None

    def _may_repair(self) -> bool:
        keeper = self.loop
        if keeper.repairs >= loop.MAX_REPAIRS:
            keeper.repairs, keeper.rest_until = 0, self.now + loop.REST
            if keeper.prune_failed and self.now - self.memory.renewed_at > 86400:
                self.memory.renewed_at, self._by_restart, self.wake_at = self.now, True, self.now
                self.want_clear(self.now, "the model did not delete its extra loops")
            else:
                fault = f"it has {len(keeper.ids or [])} loops after {loop.MAX_REPAIRS} repairs, so the host keeps time"
                self._do(s.Trouble("loop", fault))
        return self._past(keeper.rest_until)

    def _start(self, errand: Errand) -> None:
        if errand.kind == s.CLEAR and self._by_restart:
            self._renew(f"{self.clear_why}, so a fresh process takes over")
        if self._leaving:
            return
        if errand.kind == s.CYCLE:
            if self.loop.misses >= 2:
                self.leave(s.Exit("its loop has stopped firing"))
                self.wake_at = self.now
                return
            if self.cycle_at > self.now:
                self.loop.stand_in(self.now)
            self.cycle_at = inf
        self.errand, errand.since = errand, self.now
        if errand.stage == "asking":
            self._do(s.Admit(errand.kind, asked=errand.kind == s.SAVE and self._hurry))

    def _carry(self, errand: Errand) -> None:
        """Type only at an empty prompt, and press Enter only on our own text."""
        view = self.view
        if errand.stage == "admitted":
            if self.turn or view.busy or view.box != "empty" or self.now < view.last_key + PERSON_PAUSE:
                self._put_back(errand)
            else:
                self._do(s.Paste(errand.text))
                self._pasted = errand.text
                errand.stage, errand.since, self.pasted_at = "pasted", self.now, self.now
                self._past(self.now + 1)
        elif errand.stage == "pasted":
            if self.turn or self._past(self._boxless_since + 5):
                self._put_back(errand)
            elif view.box == "draft" and not view.writing and self._past(view.last_output + 0.05):
                self._do(s.Press(s.ENTER))
                errand.stage, errand.since = "entered", self.now
                self._past(self.now + 3)
            else:
                self._mind_silence(errand)
        elif errand.stage == "entered":
            # Built-in and unknown commands fire no hook.
            hookless = errand.text.startswith("/") and (errand.kind == s.SEND or view.unknown_command)
            if hookless and view.box != "draft" and self._past(errand.since + 3):
                self._dismiss = view.box == "none" and not view.attached  # a panel, such as that of /cost
                self._taken("claude has no such command" * view.unknown_command, s.PANEL * self._dismiss)
                if errand.kind != s.SEND:
                    self._begin(errand.kind)
                    self._end("failed", f"claude has no command {errand.text.split()[0]} in this workdir")
            else:
                self._mind_silence(errand)

    def _mind_silence(self, errand: Errand) -> None:
        if self._past(errand.since + TYPING_PATIENCE):
            self._put_back(errand)
            if self.view.box == "none" or self.view.last_key > self.pasted_at:
                return  # a dialog or a person got in between
            if errand.kind == s.CLEAR:
                self._renew(f"{self.clear_why}, by a fresh process as /clear was not confirmed")
            else:
                self._recover("claude does not take input")

    def _put_back(self, errand: Errand) -> None:
        self.errand, self.wake_at = None, min(self.wake_at, self.now + 1)
        if errand.kind == s.CYCLE:
            self.want_cycle(self.now)

    def _taken(self, refusal: str = "", remark: str = "") -> None:
        errand, self.errand = self.errand, None
        if errand and errand.kind == s.SEND:
            self.withdraw(errand.ticket)
            self._do(s.Answer(errand.ticket, not refusal, refusal or remark))
