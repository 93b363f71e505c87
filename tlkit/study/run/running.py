"""Running a plan: each trial is taken from the cache, or else sent to the engine."""

import contextlib
import logging
from collections.abc import Callable, Iterator

import attrs

from tlkit.study.plan.plan import Plan
from tlkit.study.plan.rounds import Round, Skipped
from tlkit.study.run.attempt import Job, Outcome
from tlkit.study.run.cache import Cache
from tlkit.study.run.engines.engine import Engine

Progress = Callable[[int, int], object]
_log = logging.getLogger(__name__)


@attrs.define(eq=False)
class Played:
    """A round at its `position` in the plan, with each method's outcome and its files."""

    position: int
    round_: Round | Skipped
    outcomes: dict[str, Outcome] = attrs.field(factory=dict)
    files: dict[str, tuple[str, ...]] = attrs.field(factory=dict)


class Run:
    """It hands each round to `finished` once all methods have had it, in any order."""

    def __init__(
        self,
        plan: Plan,
        cache: Cache | None,
        finished: Callable[[Played], None],
        progress: Progress | None,
    ) -> None:
        self._plan, self._cache, self._finished, self._progress = plan, cache, finished, progress
        self._done, self._reused, self._expected = 0, 0, plan.expected_trials

    def on(self, engine: Engine) -> None:
        with contextlib.closing(engine.run(self._work())) as outcomes:
            for (played, label), outcome in outcomes:
                if self._cache:
                    self._cache.write_outcome(played.files[label][1], outcome)
                self._receive(played, label, outcome)
        if self._reused:
            _log.info("Reused %d of %d trials", self._reused, self._done)

    def _work(self) -> Iterator[tuple[tuple[Played, str], Job, Round]]:
        methods, cache = self._plan.methods, self._cache
        for position, round_ in enumerate(self._plan.rounds()):
            self._expected += len(methods) * (round_.place.fold > 0)
            played = Played(position, round_)
            if isinstance(round_, Skipped):
                for label in methods:
                    self._receive(played, label, Outcome("skipped", round_.reason))
                continue
            jobs = {label: Job.of(self._plan, m, round_.place) for label, m in methods.items()}
            played.files = cache.files_for(round_, jobs) if cache else {}
            for label, job in jobs.items():
                if cache and (stored := cache.finished_outcome(played.files[label][1])):
                    self._reused += 1
                    self._receive(played, label, stored)
                else:
                    yield (played, label), job, round_

    def _receive(self, played: Played, label: str, outcome: Outcome) -> None:
        played.outcomes[label] = outcome
        if len(played.outcomes) == len(self._plan.methods):
            self._finished(played)
        self._done += 1
        if self._progress:
            self._progress(self._done, self._expected)
