"""The one path from a message to the memory, for the node and for `sdrn-memory learn`."""

from array import array
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.encoders.converter import warm_up
from sdrn_memory.inputs.intake import ChannelStatus, Intake
from sdrn_memory.inputs.options import Listeners, Sample, Sampling, Source, Vector
from sdrn_memory.inputs.sync.lockstep import Lockstep
from sdrn_memory.inputs.sync.sampler import NEVER, Lane, Sampler
from sdrn_memory.inputs.sync.stamps import JUMP
from sdrn_memory.inputs.sync.timeline import Timeline
from sdrn_memory.memory import Memory

_CHECK_PERIOD = SECOND // 2


class Pipeline:
    """Message → vector → sample → `memory.observe`. Call it from one thread only.

    Channels are first paired one to one (`Lockstep`). Once that fails, or with a rate or trigger,
    they are put on one clock (`Timeline`) and sampled (`Sampler`). Times are in nanoseconds.

    Args:
        on_step: Told each sample's stamp and what the memory made of it.
        on_jump: Told when the clock has jumped back and the episode has been closed.
        on_problem: Told a channel's name and a line of text, as often as things go wrong.
    """

    def __init__(
        self,
        memory: Memory,
        sources: Sequence[Source],
        sampling: Sampling,
        listeners: Listeners,
        live: bool,
    ) -> None:
        warm_up()
        self.samples = 0
        self._memory, self._sampling = memory, sampling
        self._on_step, self._on_jump = listeners.on_step, listeners.on_jump
        on_problem = listeners.on_problem
        self._lockstep = Lockstep(sources, sampling, self._observe, self._jump)
        self._timeline: Timeline | None = None
        self._intakes = {
            source.name: Intake(source, memory, partial(self._pair, index), on_problem)
            for index, source in enumerate(sources)
        }
        self._in_order = list(self._intakes.values())
        self._lanes = [Lane(intake.source, intake.report) for intake in self._in_order]
        # Waiting is measured on the receive clock plus `_skew`, which never goes back.
        self._skew = 0
        self._now = self._next_check = self._rated = self._sampled = NEVER
        self._samples_at_check = self._samples_at_jump = 0
        self._counts = dict.fromkeys(self._intakes, 0)
        self._rates = dict.fromkeys(self._intakes, 0.0)
        if sampling.rate or sampling.trigger:
            self._leave_lockstep()
        elif len(sources) == 1 and sources[0].reduce == ("latest",):
            self._in_order[0].deliver = self._lockstep.add_alone

    def feed(self, channel: str, message: Any, message_type: str, received_ns: int) -> None:
        """Take one message. A bad one is counted, reported and skipped."""
        now = received_ns + self._skew
        if self._now <= now < self._next_check:
            self._now = now
        elif self._now - JUMP < now < self._now:  # It was received just before the last tick.
            now = self._now
        else:
            now = self._check(received_ns)
        if channel in self._intakes:
            self._intakes[channel].take(message, message_type, now)

    def tick(self, now_ns: int) -> None:
        """Let time pass on the receive clock, so that waits end even if no message comes."""
        self._check(now_ns)

    def finish(self) -> None:
        """Make samples of all that is still waiting."""
        for intake in self._in_order:
            intake.settle(None)
        if not self._timeline:
            self._lockstep.sort_out(self._now)
            self._lockstep.checker.expire(None)
            if any(self._lockstep.queues):
                self._leave_lockstep()
        if self._timeline:
            self._timeline.finish()

    def mark(self, action: Callable[[], Any], now_ns: int) -> "Future[Any]":
        """Run `action` after the samples of all messages so far."""
        self.flush()
        result: Future[Any] = Future()
        try:
            result.set_result(action())
        except (ValueError, OSError) as error:
            result.set_exception(error)
        return result

    flush = close = finish

    def status(self) -> dict[str, ChannelStatus]:
        """How each channel is doing, as of the last tick."""
        return {
            lane.name: ChannelStatus(
                received=intake.received,
                rejected=intake.rejected,
                dropped=lane.dropped,
                rate=self._rates[lane.name],
                age=None if intake.heard is None else max(self._now - intake.heard, 0) / SECOND,
                problem=intake.problem,
                misconfigured=intake.misconfigured,
                frame_id=intake.frame_id,
                silent=not lane.awaited,
            )
            for intake, lane in zip(self._in_order, self._lanes, strict=True)
        }

    def why_silent(self, now_ns: int) -> str | None:
        """Which channels keep samples from being made, and why; None while samples flow."""
        now, timeout = self._check(now_ns), self._sampling.timeout_ns
        if now - self._sampled <= timeout:
            return None
        reasons = []
        for name, intake in self._intakes.items():
            source = intake.source
            if intake.heard is None:
                reason = f"nothing has arrived on {source.topic}"
            elif now - intake.heard > timeout:
                reason = f"nothing on {source.topic} for {(now - intake.heard) / SECOND:.0f} s"
            elif intake.rejected_at == intake.heard:
                reason = intake.problem
            else:
                continue
            role = " (the trigger)" if name == self._sampling.trigger else ""
            reasons.append(f"channel {name}{role or ' (required)' * source.required}: {reason}")
        return "; ".join(reasons) or None

    def _check(self, received_ns: int) -> int:
        now = received_ns + self._skew
        if self._now == NEVER:
            self._rated = self._sampled = now
        elif now <= self._now - JUMP:
            self._follow_clock_back(self._now - now)
        elif self._now == self._skew == 0 and now > JUMP:
            # Simulated time reads 0 until its first message, whose leap is no wait for anything.
            self._skew, now = -now, 0
            (self._timeline or self._lockstep).lag += self._skew
        now = self._now = max(now, self._now)
        self._next_check = now + _CHECK_PERIOD
        for intake in self._in_order:
            intake.settle(now)
        if not self._timeline:
            self._lockstep.checker.expire(now)
            if self._lockstep.is_broken(now):
                self._leave_lockstep()
        if self._timeline:
            self._timeline.expire(now)
        if self.samples != self._samples_at_check:
            self._samples_at_check, self._sampled = self.samples, now
        if now - self._rated >= 2 * SECOND:
            for name, intake in self._intakes.items():
                count, self._counts[name] = intake.received - self._counts[name], intake.received
                self._rates[name] = count * SECOND / (now - self._rated)
            self._rated = now
        return now

    def _follow_clock_back(self, step: int) -> None:
        """Stamps will show the jump in their own time. With none, the receive clock has to."""
        self._skew += step
        if self._timeline.follows_stamps if self._timeline else self._lockstep.checker.high >= 0:
            return
        self.finish()
        if self._timeline:
            self._timeline.restart()
            self._timeline.lag = self._skew
        else:
            self._jump()
            self._lockstep.lag = self._skew

    def _pair(self, index: int, stamp: int | None, received: int, vector: Vector) -> None:
        queue = self._lockstep.queues[index]
        if stamp or self._in_order[index].is_plain or len(self._in_order) == 1:
            self._lockstep.add(queue, stamp, received, vector)
            if len(queue) >= self._sampling.queue_depth:
                self._leave_lockstep()
        else:  # Drivers that set no stamps are not in step with anything.
            queue.append((stamp, received, vector))
            self._leave_lockstep()

    def _leave_lockstep(self) -> None:
        lockstep = self._lockstep
        lockstep.checker.expire(None)
        sampler = Sampler(self._lanes, self._sampling, self._observe)
        self._timeline = Timeline(
            sampler, self._sampling, self._jump, lockstep.checker.high, lockstep.lag
        )
        waiting = []
        for intake, inlet, queue in zip(
            self._in_order, self._timeline.inlets, lockstep.queues, strict=True
        ):
            intake.deliver = inlet
            waiting += [(entry, inlet) for entry in queue]
            queue.clear()
        for entry, inlet in sorted(waiting, key=lambda each: each[0][1]):
            inlet(*entry)

    def _observe(self, stamp: int, sample: Sample, late_by: int = 0) -> None:
        """A late sample is recorded as of the present, or it would break the episode."""
        for name, vector in sample.items():
            if type(vector) is tuple:  # Tuples are the quickest to make, arrays to learn from.
                sample[name] = array("d", vector)
        try:
            step = self._memory.observe(stamp + late_by, sample)
        except ValueError as error:
            for lane in self._lanes:
                if lane.name in sample:
                    lane.drop(1, str(error))
            return
        self.samples += 1
        if self._on_step:
            self._on_step(stamp, step)

    def _jump(self) -> None:
        if self.samples > self._samples_at_jump:
            self._samples_at_jump = self.samples
            self._memory.split_episode()
            if self._on_jump:
                self._on_jump()
