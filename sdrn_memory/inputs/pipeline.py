"""The one path from a message to the memory, for the node and for `sdrn-memory learn`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from sdrn_memory.core.limits import LATEST, SECOND
from sdrn_memory.inputs.encoders.registry import warm_up
from sdrn_memory.inputs.intake import ChannelStatus, Intake, TopicIntake
from sdrn_memory.inputs.layout import Layout
from sdrn_memory.inputs.options import CAMERA, TF, WORDS, Listeners, Sampling, Source, Vector
from sdrn_memory.inputs.outlet import Mark, Outlet
from sdrn_memory.inputs.sync.aligner import Aligner
from sdrn_memory.inputs.sync.lane import NEVER, Lane
from sdrn_memory.inputs.sync.lockstep import Lockstep
from sdrn_memory.inputs.sync.sampler import Sampler
from sdrn_memory.inputs.sync.stamps import JUMP
from sdrn_memory.inputs.tf.listener import TfListeners
from sdrn_memory.memory import Memory

Result = TypeVar("Result")

_CHECK_PERIOD = SECOND // 2
_MARK_PATIENCE = SECOND // 2
_NO_TIME_YET = 1000  # ns; each mark moves the receive clock on by one.


class Pipeline:
    """Message → value → sample → `memory.observe`. Call it from one thread only.

    Channels are first paired one to one (`Lockstep`). Once that fails, or with a rate or trigger,
    they are put on one clock (`Aligner`) and sampled (`Sampler`). Times are in nanoseconds.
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
        self._sampling = sampling
        self._layouts = [Layout(source, memory, listeners.on_problem) for source in sources]
        self._tf = TfListeners(self._layouts, sampling)
        self._takers = dict(self._tf.takers)
        self._intakes: list[Intake] = []
        for layout in self._layouts:
            if layout.source.tf:
                self._intakes.append(self._tf.add(layout, self._arrange))
            else:
                of_topic = TopicIntake(layout, sampling.timeout_ns, live, self._arrange)
                self._takers[layout.source.name] = of_topic.take
                self._intakes.append(of_topic)
        self._lanes = [Lane(each.source, each.topic, each.report) for each in self._intakes]
        self._outlet = Outlet(memory, self._lanes, sampling.timeout_ns, listeners)
        self._lockstep = Lockstep(sources, sampling, self._outlet.observe, self._outlet.jump)
        self._aligner: Aligner | None = None
        for index, intake in enumerate(self._intakes):
            intake.deliver = partial(self._pair, index)
        if len(sources) == 1 and sources[0].reduce == ("latest",):
            self._intakes[0].deliver = self._lockstep.add_alone
        # Waiting is measured on the receive clock plus `_skew`, which never goes back.
        self._skew = self._samples_at_check = 0
        self._now = self._next_check = self._rated = self._sampled = NEVER
        self._counts = [0] * len(sources)
        self._rates = [0.0] * len(sources)
        if sampling.rate or sampling.trigger:
            self._leave_lockstep()
        self._arrange()

    @property
    def samples(self) -> int:
        """How many the memory has taken."""
        return self._outlet.samples

    def feed(self, key: str, message: object, message_type: str, received_ns: int) -> None:
        """Take a message under one of its `Topic.keys`. A bad one is counted and skipped."""
        now = received_ns + self._skew
        if self._now <= now < self._next_check:
            self._now = now
        elif self._now - JUMP < now < self._now:  # It was received just before the last tick.
            now = self._now
        else:
            now = self._check(received_ns)
        self._takers[key](message, message_type, now)

    def tick(self, now_ns: int) -> None:
        """Let time pass on the receive clock, so that waits end even if no message comes."""
        self._check(now_ns)

    def mark(self, action: Callable[[], Result], now_ns: int) -> Future[Result]:
        """Run `action` after the samples of the messages so far, and before those of later ones.

        That is now or in a later call: within half a second, unless a channel is just starting.
        """
        mark = Mark(self._check(now_ns), action, Future())
        self._outlet.marks.append(mark)
        self._now += 1
        self._release_marks(self._now)
        return mark.result

    def flush(self) -> None:
        """Do the marks now, for when the receive clock stands still."""
        if self._outlet.marks:
            self._release_marks(None)

    def finish(self) -> None:
        """Make samples of all that is still waiting."""
        for intake in self._intakes:
            intake.settle(None)
        self._tf.find_mounts()
        self._flush_samples(LATEST)
        self._outlet.frames.finish()
        self._outlet.run_marks(LATEST)

    def status(self) -> dict[str, ChannelStatus]:
        """How each channel is doing, as of the last tick."""
        maps, timeout = self._outlet.maps, self._sampling.timeout
        statuses = {}
        for intake, lane, rate in zip(self._intakes, self._lanes, self._rates, strict=True):
            age = None if intake.heard is None else max(self._now - intake.heard, 0) / SECOND
            statuses[lane.name] = ChannelStatus(
                received=intake.received,
                rejected=intake.rejected,
                dropped=lane.dropped,
                rate=rate,
                age=age,
                problem=intake.problem,
                misconfigured=intake.misconfigured,
                frame_id=intake.layout.stored.get("frame_id", ""),
                silent=(age or 0) > timeout if lane.kind == CAMERA else lane.is_missed,
                notice=maps.notice if lane.name == maps.channel else "",
            )
        return statuses

    def why_silent(self, now_ns: int) -> str | None:
        """Which channels keep samples from being made, and why; None while samples flow."""
        now, timeout = self._check(now_ns), self._sampling.timeout_ns
        if now - self._sampled <= timeout:
            return None
        reasons = []
        for intake in self._intakes:
            if reason := intake.why_silent(now, timeout):
                name, required = intake.source.name, " (required)" * intake.source.required
                role = " (the trigger)" if name == self._sampling.trigger else required
                reasons.append(f"channel {name}{role}: {reason}")
        return "; ".join(reasons) or None

    def _check(self, received_ns: int) -> int:
        now = received_ns + self._skew
        if self._now == NEVER:
            self._rated = self._sampled = now
        elif now <= self._now - JUMP:
            self._follow_clock_back(self._now - now)
        elif self._skew == 0 <= self._now < _NO_TIME_YET and now > JUMP:
            # Simulated time reads 0 until its first message, whose leap is no wait for anything.
            self._skew, now = self._now - now, self._now
            (self._aligner or self._lockstep).lag += self._skew
        now = self._now = max(now, self._now)
        self._next_check = now + _CHECK_PERIOD
        for intake in self._intakes:
            intake.settle(now)
        self._tf.find_mounts()
        if not self._aligner:
            self._lockstep.checker.expire(now)
            if self._lockstep.is_broken(now):
                self._leave_lockstep()
        if self._aligner:
            self._aligner.expire(now)
        self._outlet.frames.poll()
        self._release_marks(now)
        if self.samples != self._samples_at_check:
            self._samples_at_check, self._sampled = self.samples, now
        if now - self._rated >= 2 * SECOND:
            counts = [intake.received for intake in self._intakes]
            pairs = zip(counts, self._counts, strict=True)
            self._rates = [(new - old) * SECOND / (now - self._rated) for new, old in pairs]
            self._counts, self._rated = counts, now
        return now

    def _release_marks(self, now: int | None) -> None:
        """Do the marks that nothing is ahead of, and those whose patience is at an end."""
        marks = self._outlet.marks
        while marks:
            made = marks[0].received
            for intake in self._intakes:
                if intake.waiting_since <= made:
                    if now is not None:
                        return
                    intake.settle(None)
            if (self._aligner or self._lockstep).waiting_since <= made:
                if now is not None and now - made < _MARK_PATIENCE:
                    return
                self._flush_samples(made)
            self._outlet.run_marks(made)

    def _flush_samples(self, received_by: int) -> None:
        if not self._aligner:
            self._lockstep.sort_out(self._now)
            self._lockstep.checker.expire(None)
            if any(queue and queue[0][1] <= received_by for queue in self._lockstep.queues):
                self._leave_lockstep()
        if self._aligner:
            self._aligner.flush(received_by)

    def _follow_clock_back(self, step: int) -> None:
        """Stamps will show the jump in their own time. With none, the receive clock has to."""
        self._skew += step
        if self._aligner.follows_stamps if self._aligner else self._lockstep.checker.high >= 0:
            return
        self.finish()
        if self._aligner:
            self._aligner.restart()
            self._aligner.lag = self._skew
        else:
            self._outlet.jump()
            self._lockstep.lag = self._skew

    def _arrange(self) -> None:
        """Follow what the channels have turned out to be."""
        for intake, lane in zip(self._intakes, self._lanes, strict=True):
            if lane.kind != intake.kind:
                lane.become(intake.kind)
        self._outlet.arrange()
        self._outlet.maps.watch(self._layouts)
        kinds = {lane.kind for lane in self._lanes}
        if self._aligner:
            self._aligner.sampler.arrange()
        elif TF in kinds or (len(self._lanes) > 1 and kinds & {CAMERA, WORDS}):
            self._leave_lockstep()

    def _pair(self, index: int, stamp: int | None, received: int, vector: Vector) -> None:
        queue, intake = self._lockstep.queues[index], self._intakes[index]
        # Neither a driver that sets no stamps nor a latched message is in step with anything.
        is_in_step = not intake.source.hold if stamp else intake.is_plain
        if is_in_step or len(self._intakes) == 1:
            self._lockstep.add(queue, stamp, received, vector)
            if len(queue) >= self._sampling.queue_depth:
                self._leave_lockstep()
        else:
            queue.append((stamp, received, vector))
            self._leave_lockstep()

    def _leave_lockstep(self) -> None:
        lockstep = self._lockstep
        lockstep.checker.expire(None)
        sampler = Sampler(self._lanes, self._sampling, self._outlet.observe)
        if lockstep.last:
            sampler.go_on_from(*lockstep.last)
        self._aligner = Aligner(
            sampler, self._sampling, self._outlet.jump, lockstep.checker.high, lockstep.lag
        )
        waiting = []
        for intake, inlet, queue in zip(
            self._intakes, self._aligner.inlets, lockstep.queues, strict=True
        ):
            intake.deliver = inlet
            waiting += [(entry, inlet) for entry in queue]
            queue.clear()
        for entry, inlet in sorted(waiting, key=lambda each: each[0][1]):
            inlet(*entry)
