"""The host's event loop: it shows the world to the machine, and carries out what the machine decides."""

import gc
import json
import os
import signal
import time
from contextlib import suppress
from math import inf

from agentunits.claude.launch import failed_server
from agentunits.claude.turn import Event, parse
from agentunits.cycle import admit, alerts, gates, quota, record, watch
from agentunits.cycle.child import ending
from agentunits.cycle.result import BAD, GOOD, REFUSED, Result
from agentunits.cycle.stopping import STOPPED
from agentunits.errors import Error
from agentunits.fleet import snapshot
from agentunits.fleet.model import Job
from agentunits.host import hooks, revision
from agentunits.host.admission import Admission
from agentunits.host.conversation import Conversation
from agentunits.host.machine import signals as s
from agentunits.host.machine.core import Machine
from agentunits.host.process import Process
from agentunits.host.sockets import Peer, Sockets
from agentunits.host.start import HEARTBEAT
from agentunits.host.terminal import Terminal
from agentunits.store import ledger, live
from agentunits.systemd import journal
from agentunits.text import redacted

HEALTHY_AFTER = 600
BLOATED = 2**30


class Host:
    def __init__(self, conversation: Conversation, process: Process, sockets: Sockets, *, fresh: bool):
        self.conversation, self.saved = conversation, conversation.saved
        self.process, self.sockets = process, sockets
        self._ticked = time.monotonic()
        self._epoch = time.time() - self._ticked
        for moment in ("last_cycle", "saved_at", "renewed_at"):  # the clock may have been set back
            setattr(self.saved, moment, min(getattr(self.saved, moment), self.now()))
        self.machine = Machine(self.job.role, self.saved, self.now(), fresh=fresh)
        self.hooks = hooks.Hooks(self.machine, conversation)
        self.terminal = Terminal(process)
        self._program, self._ground = revision.program(self.job), revision.ground(self.job)
        self._beat_at = self._remind_at = 0.0
        self._frozen = self._clear_due = self._login_lost = self._shows_overage = False
        self._published: object = None
        self._exit: s.Exit | None = None
        self._woken, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.admission = Admission(self._waker)
        self._look_at = self.now() + 1  # when to look for changes that the path unit missed

    @property
    def job(self) -> Job:
        return self.conversation.job

    def now(self) -> float:
        """Like the time of day, but it never jumps, even when we are held up. That is no fault of claude's."""
        last, self._ticked = self._ticked, time.monotonic()
        if self._ticked - last > HEARTBEAT + 10:
            self._epoch -= self._ticked - last
        return self._epoch + self._ticked

    def run(self) -> int:
        gc.freeze()
        gc.set_threshold(700)  # Python's own, which was raised for the imports: from here on, garbage must not pile up
        signal.set_wakeup_fd(self._waker)
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_exit", s.Exit(STOPPED, fault=False)))
        process, terminal, died = self.process, self.terminal, False
        while not self._exit and not died:
            if self.now() >= self._beat_at:
                self._heartbeat()
            if self.now() >= self._look_at:
                self._look()
            self._step()
            if self._exit:
                break
            writable = [process.terminal] if terminal.flush(hold_theirs=self.machine.typing) else []
            wait = min(self.machine.wake_at, self._beat_at, self._look_at) - self.now()
            ready = self.sockets.wait([process.terminal, process.exited, self._woken], writable, wait)
            if process.terminal in ready:
                terminal.read(self.now())
                self._mind_overage()
            if self._woken in ready:
                os.read(self._woken, 256)
                self._take_verdict()
            for peer, line in self.sockets.requests(ready):
                self._request(peer, line)
            died = process.exited in ready
        self._close()
        return 0

    def _heartbeat(self) -> None:
        journal.notify("WATCHDOG=1")
        now, saved = self.now(), self.saved
        self._frozen, _ = self.process.vitals()
        self._check_clear()
        self._check_ground()
        self._beat_at = now + HEARTBEAT
        if self.machine.turn and self.conversation.catch_up():
            self.machine.progressed(now)
        if now >= self._remind_at:  # a blocked role never gets as far as admission, which does this too
            self._remind_at = now + 3600
            with suppress(Error, OSError), ledger.opened(self.job.fleet) as book:
                alerts.follow_up(book, self.job)
        if saved.deaths and self.machine.ready and now - self.machine.born > HEALTHY_AFTER:
            saved.deaths = saved.resumes = 0
            self.conversation.store()

    def _mind_overage(self) -> None:
        showed, self._shows_overage = self._shows_overage, self.terminal.screen.shows_overage()
        if self._shows_overage and not showed:
            self.conversation.turn.overage = True
            self.conversation.store()

    def _take_verdict(self) -> None:
        if verdict := self.admission.collect():
            self._login_lost |= bool(verdict.refusal and quota.NO_LOGIN in verdict.refusal.reason)
            text = verdict.refusal.reason if verdict.refusal else gates.as_data(verdict.gate_output)
            self.machine.admitted(self.now(), not verdict.refusal, text, self.now() + verdict.retry_at - time.time())
            if verdict.refusal and (verdict.watched or verdict.refusal.outcome in BAD):
                self._plan_look(verdict.refusal.outcome)

    def _plan_look(self, outcome: str) -> None:
        if self.job.role.watch:
            with suppress(Error, OSError), ledger.opened(self.job.fleet) as book:
                delay = watch.follow_up_delay(book, self.job, failed=outcome not in (*GOOD, "skipped"))
                self._look_at = self.now() + delay

    def _look(self) -> None:
        self._look_at = inf
        if self.job.role.watch:
            with suppress(Error, OSError), ledger.opened(self.job.fleet) as book:
                if watch.has_news(book, self.job):
                    self.machine.want_cycle(self.now())

    def _check_ground(self) -> str:
        """A workdir that has been replaced is not the one that claude is in, and a replaced file has lost its seal."""
        now = revision.ground(self.job)
        changed = next((f"{path} has been replaced" for path in now if now[path] != self._ground.get(path)), "")
        if changed and (self.job.role.sandbox or not self.machine.turn):
            self.machine.leave(s.Exit(changed, fault=False))
        return changed

    def _check_clear(self) -> None:
        self._clear_due = bool(self.conversation.clear_due(time.time()))

    def _reload(self) -> None:
        """Follow the fleet's settings and our slot, which may change without a restart."""
        with suppress(Error):
            fleet = snapshot.read_fleet(snapshot.folder(self.job.fleet))
            slot = snapshot.read_job(fleet, self.job.role.name).role.clear_at or self.job.role.clear_at
            self.conversation.job = Job(fleet, self.job.role._replace(clear_at=slot))

    def _step(self) -> None:
        machine = self.machine
        while True:
            for peer in self.sockets.sweep():
                machine.withdraw(peer)
                self.terminal.detach(peer)
            self._frozen = self._frozen and self.process.vitals()[0]
            view = self.terminal.view()._replace(frozen=self._frozen, clear_due=self._clear_due)
            if not machine.actions:
                machine.step(self.now(), view)
            if not machine.actions:
                break
            while machine.actions:
                try:
                    self._act(machine.actions.pop(0))
                except (Error, OSError) as error:  # a full disk, say. The agent itself is still well.
                    alerts.without_ledger(self.job, error)
        self._publish()

    def _request(self, peer: Peer, line: bytes) -> None:
        try:
            if peer.door == "hook":
                topic, _, payload = line.partition(b" ")
                peer.topic = topic.decode()
                if peer.topic == "PreToolUse" and self.job.role.sandbox and self._check_ground():
                    self._answer(peer, False, "its sandbox is being renewed")
                    return
                self.hooks.handle(self.now(), peer, parse(payload) or {})
                if peer.topic not in hooks.DECIDING:
                    peer.finish(b"")
            else:
                self._command(peer, json.loads(line))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            journal.log(self.job, f"ignored a malformed {peer.topic or 'request'}: {error!r}", journal.WARNING)
            peer.finish(b"")

    def _command(self, peer: Peer, request: Event) -> None:
        machine, now = self.machine, self.now()
        peer.topic = peer.topic or request["verb"]
        match peer.topic:
            case "tick" if request.get("by_timer"):
                machine.tick(now, peer)
            case "tick":
                machine.want_cycle(now, peer)
                if request.get("detach"):
                    self._answer(peer, True, "")
            case "clear":
                self._reload()
                self._check_clear()
                if not request.get("by_timer"):
                    machine.want_clear(now, "asked by a person", peer, hurry=True)
                elif self._clear_due:
                    machine.want_clear(now, "daily", peer)
                else:
                    self._answer(peer, True, "already cleared today")
            case "attach" if "keys" in request:
                self.terminal.keys(now, peer, request["keys"].encode("latin-1"))
            case "attach":
                self.terminal.attach(peer, request["size"] and tuple(map(int, request["size"])))
            case "peek":
                self._answer(peer, True, redacted(self.terminal.text()))
            case "send":
                machine.send(peer, str(request["text"]))
            case "interrupt":
                machine.interrupt("interrupted", "paused")
                self._answer(peer, True, "")
            case "reconsider":
                machine.reconsider(now)
                self._look()
                self._answer(peer, True, "")
            case "drain":
                machine.drain(peer)
            case _:
                self._answer(peer, False, "its host is from another agentunits. Run `agentunits apply`.")

    def _answer(self, peer: Peer, ok: bool, text: str) -> None:
        if peer.door == "hook":
            peer.finish(hooks.answer(peer.topic, ok, text))
        elif not peer.gone:
            reply = json.dumps({"ok": ok, "text": text}).encode() + b"\n"
            if peer.topic == "drain":  # it lasts for as long as its connection
                peer.write(reply)
            else:
                peer.finish(reply)

    def _act(self, action: s.Action) -> None:
        match action:
            case s.Paste(text):
                self.terminal.paste(text)
            case s.Press(key):
                self.terminal.press(key)
            case s.Answer(Peer() as peer, True, s.PANEL):
                self._answer(peer, True, f"{s.PANEL}\n{redacted(self.terminal.text())}")
            case s.Answer(Peer() as peer, ok, text):
                self._answer(peer, ok, text)
            case s.Admit(kind, asked):
                self._reload()
                if self._login_lost and revision.of(self.job)["its env_file"] != self.saved.revision["its env_file"]:
                    self.machine.leave(s.Exit("its env_file has changed since the login was lost", fault=False))
                self.admission.ask(self.job, kind, asked)
            case s.Begin(kind):
                self.conversation.next_turn()
                self.saved.row = time.time()
                record.begin(self.job, kind, self.saved.row)
                self.conversation.store()
            case s.End():
                self._finish(action)
            case s.Cleared(why):
                self._cleared(why)
            case s.Trouble(key, text):
                self._trouble(key, text)
            case s.Exit():
                self._exit = action

    def _trouble(self, key: str, text: str) -> None:
        with ledger.opened(self.job.fleet) as book:
            if text:
                alerts.trouble(book, self.job, key, text, f"agentunits attach {self.job.role.name}")
            else:
                alerts.settled(book, self.job, key)

    def _finish(self, end: s.End) -> None:
        conversation, turn = self.conversation, self.conversation.turn
        outcome, reason = self.hooks.conclude(end)
        self._login_lost = outcome == "unauthorized"
        if outcome in GOOD:
            self.saved.resumes = 0
        if outcome in GOOD and (missing := failed_server(self.job, turn.failed_servers)):
            outcome, reason = "failed", missing
            self.machine.leave(s.Exit(missing))  # only a new process connects again
        if outcome in GOOD:
            journal.log(self.job, turn.answer or "(no answer)", event="answer")
            with suppress(Error, OSError):  # they may have been opened by an earlier host
                self._trouble("blocked", "")
                if self.machine.loop.sound and self.machine.loop.ids is not None:
                    self._trouble("loop", "")
            if end.kind == s.CYCLE:
                self.saved.deaths = 0
        self.machine.judged(self.now(), outcome, context_full=turn.context >= self.hooks.context_limit)
        conversation.store()
        result = self.admission.granted.stamped(Result(outcome, reason, turn))
        record.finish(self.job, self.saved.row, result, end.kind)
        if end.kind == s.CYCLE:
            self._plan_look(outcome)
            with ledger.opened(self.job.fleet) as book:
                if outcome in REFUSED and (hold := admit.barrier(book, self.job)):  # it is made up for afterwards
                    self.machine.want_cycle(self.now() + max(hold.until - time.time(), 1))

    def _cleared(self, why: str) -> None:
        self._clear_due = False
        journal.log(self.job, f"conversation cleared: {why}", journal.NOTICE, event="clear")
        # With nothing to lose, this is the moment for a new process.
        if revision.program(self.job) != self._program:
            self.machine.leave(s.Exit("Claude Code was updated", fresh=True, fault=False))
        elif self.process.vitals()[1] > BLOATED:
            self.machine.leave(s.Exit("claude has grown past 1 GB", fresh=True, fault=False))

    def _publish(self) -> None:
        machine = self.machine
        state, reason = _doing(machine)
        own_plan = min(machine.cycle_at, inf if machine.loop.ids else machine.loop.overdue_at(0))
        due = min(own_plan + round(time.time() - self.now()), self.hooks.next_fire if machine.loop.ids else inf)
        more = {
            "next": due if time.time() < due < inf else None,
            "context": self.conversation.turn.context,
            "loops": None if machine.loop.ids is None else len(machine.loop.ids),
            "revision": self.saved.revision,
        }
        if (state, reason, more) != self._published:
            self._published = (state, reason, more)
            live.publish(self.job, state, reason, **more)

    def _close(self) -> None:
        code = self.process.end()
        if not self._exit:
            self.terminal.read(self.now())
            words = "" if self.machine.ready else f": {self.terminal.last_words()}"
            self._exit = s.Exit(f"claude {ending(code)}{words}")
        reason, fresh, fault = self._exit
        journal.log(self.job, reason, journal.WARNING if fault else journal.INFO, event="exit")
        if self.machine.turn:
            with suppress(Error, OSError):
                cut_short = "failed" if fault else "interrupted"
                outcome = cut_short if self.machine.turn.stopped == inf else ""
                self._finish(s.End(self.machine.turn.kind, outcome, reason))
        self.conversation.catch_up()
        if fresh:
            if (draft := self.terminal.view()).box == "draft":
                journal.log(self.job, f"the input box held: {draft.text}", journal.NOTICE)
            self.conversation.forget()
        self.saved.last_words = reason
        if not fault:
            self.saved.deaths = self.saved.resumes = 0
        self.conversation.store()


def _doing(machine: Machine) -> tuple[str, str]:
    """The role's state, and the reason for it."""
    if machine.blocked:
        return "blocked", f"{machine.blocked}. Run `agentunits attach {machine.role.name}`"
    if machine.turn:
        return "working", machine.turn.doing or f"in a {machine.turn.kind}"
    if machine.in_background:
        return "working", "its subagents work in the background"
    if not machine.ready:
        return "waiting", "starting"
    return "waiting", "a draft is in its input box" if machine.view.box == "draft" else live.IDLE
