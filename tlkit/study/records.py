"""A finished comparison as plain data. Its fields are the keys of the JSON output."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import attrs

from tlkit.core.component import Paper, ResponseKind
from tlkit.core.errors import InputError, describe
from tlkit.core.reader import File

Status: TypeAlias = Literal["ok", "skipped", "error", "timeout", "crashed"]
Scores: TypeAlias = dict[str, float | None]
Interval: TypeAlias = tuple[float, float]  # 95%
TaskName: TypeAlias = tuple[str, str, str]  # A dataset, a source and a target.
FORMAT = 2  # Of results folders and published scores.
ALL = "all"  # As the methods, every solver; and as what to compare against, every method.
K = TypeVar("K")
T = TypeVar("T")


@attrs.frozen
class Metric:
    """What is known of an evaluator, or of a scorer that stands in for one, without its plugin."""

    name: str
    higher_is_better: bool = True
    percentage: bool = False
    has_units: bool = False

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


@attrs.frozen(kw_only=True)
class Entry:
    """A method, dataset or other component as it ran, under the `label` that tables give it.

    `name` is its plugin's name for it, and `description` the first line of its help. The points of
    a grid share a `family`, and differ in the parameters that are `swept`. A method that was
    `published`, or merged from other results, has the `versions` that it ran with.
    """

    label: str
    kind: str
    name: str
    family: str
    parameters: dict[str, Any]
    swept: list[str] = attrs.field(factory=list)
    is_baseline: bool = False
    description: str = ""
    papers: list[Paper] = attrs.field(factory=list)
    published: bool = False
    versions: dict[str, str] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class _OnTask:
    method: str
    dataset: str
    source: str
    target: str
    condition: str

    @property
    def task(self) -> TaskName:
        return self.dataset, self.source, self.target


@attrs.frozen(kw_only=True)
class Trial(_OnTask):
    """One `method` on one split of a `dataset`'s `source` and `target`, under a `condition`.

    A score is None where it is undefined or needs probabilities that the method does not give.
    `shots` and `pairs` count the target labels and the paired samples that the method was given.
    `tuning` picked the values in `chosen` from so many `candidates`. `form` is the solver's own
    word for the version of it that ran. `files` names its split and outcome in a results folder,
    and `split` is a fingerprint of the rows and labels.
    """

    seed: int
    repeat: int
    fold: int
    status: Status
    scores: Scores = attrs.field(factory=dict)
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    peak_mib: float | None = None
    shots: int = 0
    pairs: int = 0
    tuning: str = ""
    candidates: int | None = None
    chosen: dict[str, Any] = attrs.field(factory=dict)
    form: str = ""
    explanation: str = ""
    message: str = ""
    files: tuple[str, ...] = ()
    split: str = ""

    @property
    def place(self) -> tuple[TaskName, int, int, int]:
        """Which split it is, within its condition."""
        return self.task, self.seed, self.repeat, self.fold


@attrs.frozen(kw_only=True)
class TaskResult(_OnTask):
    """One `method`'s means over the repeats of one task.

    The rest is of the first metric. The intervals are over the scored rows or groups, and
    `deviation` is the standard deviation over seeds and repeats. A positive `gain` is an
    improvement on the method's baseline.
    """

    scores: Scores
    complete: bool
    interval: Interval | None
    gain: float | None
    gain_interval: Interval | None
    deviation: float | None = None


@attrs.frozen(kw_only=True)
class DatasetResult:
    """One method's means over the tasks of one dataset, in a study that has several."""

    method: str
    dataset: str
    condition: str
    scores: Scores
    complete: bool
    deviation: float | None


@attrs.frozen(kw_only=True)
class Summary:
    """One method's means: over the repeats of each task, then over tasks, then over datasets.

    If it is not `complete`, the means cover what it finished, and it has no interval, gain or
    rank; but a dataset's own baseline answers for it in the trials that are not `ok`.
    `interval` is for the mean on other tasks like these, or with too few for that, on other
    rows. `paired_interval` is adjusted for how hard each task is, so methods can be compared by it.
    `deviation` is the standard deviation over seeds and repeats.

    `harmed` counts the tasks or datasets on which it is worse than `baseline`, and `p` is
    Wilcoxon's for that comparison, after Holm's correction. `harmed_by_3` and `harmed_by_10` are
    the shares of tasks that lose over so many points, or percent of an error; a protocol's folds
    count as tasks there. Times are medians, and memory and `candidates` are the most.
    """

    method: str
    condition: str
    scores: Scores
    complete: bool
    interval: Interval | None = None
    paired_interval: Interval | None = None
    deviation: float | None = None
    baseline: str | None = None
    gain: float | None = None
    gain_interval: Interval | None = None
    harmed: int | None = None
    harmed_by_3: float | None = None
    harmed_by_10: float | None = None
    worst_dataset: str | None = None
    worst_gain: float | None = None
    rank: float | None = None
    p: float | None = None
    fit_seconds: float | None
    peak_mib: float | None
    used_target_labels: bool
    used_pairs: bool = False
    published: bool = False
    tuning: str
    candidates: int | None = None
    form: str = ""
    ok: int
    trials: int


@attrs.frozen(kw_only=True)
class Contrast:
    """The gain of a `method` over an `other` that ranks below it.

    `wins` and `losses` count tasks or datasets, and `p` is Wilcoxon's after Holm's correction for
    all pairs.
    """

    method: str
    other: str
    condition: str
    gain: float
    gain_interval: Interval | None
    wins: int
    losses: int
    p: float | None


@attrs.frozen(kw_only=True)
class Condition:
    """One setting of the protocol. Its name is empty unless the protocol's parameters are swept.

    Means, ranks and tests count so many `units`: tasks, or datasets if there are several. `tested`
    says whether they were enough for tests; otherwise intervals are over the scored rows.

    With `relative_to`, means of metrics that have units are geometric means of ratios to that
    method, and a gain is the share by which it improves on its baseline. `commonest_class` scores
    the best constant answer, which for values is the mean.
    """

    name: str
    parameters: dict[str, Any]
    tasks: int = 0
    unit: Literal["task", "dataset"] = "task"
    units: int = 0
    tested: bool = False
    friedman_p: float | None = None
    critical_difference: float | None = None
    commonest_class: Scores = attrs.field(factory=dict)
    relative_to: str | None = None


@attrs.frozen(kw_only=True)
class CloseUp:
    """For a single task of classes under its last condition: confusions and embeddings.

    `confusions` count true classes by predicted ones. Points are a sample of the target, whose
    classes are `target_codes`, perhaps followed by a sample of the source.
    """

    classes: list[str]
    confusions: dict[str, list[list[int]]]
    source_codes: list[int]
    target_codes: list[int]
    before: list[list[float]]
    after: dict[str, list[list[float]]]


@attrs.frozen(kw_only=True)
class PredictedValues:
    """A sample of one output's true values on one split, and each method's predictions of them."""

    task: TaskName
    output: str
    truth: list[float]
    predictions: dict[str, list[float]]


@attrs.frozen(kw_only=True)
class Details:
    """What the report draws beyond the scores, by method, under the last condition.

    `traces` are from the first split. `reliability` has, for each bin of confidence, the mean
    confidence, the accuracy and the number of rows. `values` are from the first tasks.
    """

    traces: dict[str, dict[str, list[tuple[int, float]]]] = attrs.field(factory=dict)
    reliability: dict[str, list[tuple[float, float, int]]] = attrs.field(factory=dict)
    values: list[PredictedValues] = attrs.field(factory=list)


@attrs.frozen(kw_only=True, repr=False)
class Findings:
    """The fields of `Results`.

    The `summary` is best first, within each condition. Gains are over the method in `against`, or
    the dataset's `baseline`, or else the best baseline, and `contrasts` compare all pairs. If the
    target has no labels, the scores are `estimated` by a scorer, and `agreement` is the share of
    rows that two methods label alike. `left_out` says why a collection or published scores are
    missing. Tables show only the first of the `usual_metrics`.
    """

    data: str
    response: ResponseKind = "classes"
    protocol: str
    preprocessing: list[str]
    seeds: list[int]
    metrics: list[Metric]
    usual_metrics: bool = True
    estimated: bool
    against: str | None = None
    baseline: str | None = None
    left_out: dict[str, str] = attrs.field(factory=dict)
    settings: dict[str, dict[str, Any]]
    entries: list[Entry]
    versions: dict[str, str]
    data_hashes: dict[str, str]
    conditions: list[Condition]
    summary: list[Summary] = attrs.field(factory=list)
    contrasts: list[Contrast] = attrs.field(factory=list)
    datasets: list[DatasetResult] = attrs.field(factory=list)
    tasks: list[TaskResult] = attrs.field(factory=list)
    agreement: dict[str, dict[str, float]]
    trials: list[Trial]
    close_up: CloseUp | None = None
    details: Details = attrs.field(factory=Details)

    def by_method(self) -> dict[str, list[Trial]]:
        return grouped(self.trials, attrgetter("method"))

    def trials_run(self) -> list[Trial]:
        """Those that were not published."""
        solvers = self.entries_of("solver")
        return [trial for trial in self.trials if not solvers[trial.method].published]

    def summaries(self, condition: str = "") -> list[Summary]:
        """Those of one condition, best first."""
        return [summary for summary in self.summary if summary.condition == condition]

    def by_task(self, condition: str = "") -> dict[TaskName, dict[str, TaskResult]]:
        """One condition's `tasks`, by task and then by method."""
        return _by_row(self.tasks, condition, "task")

    def by_dataset(self, condition: str = "") -> dict[str, dict[str, DatasetResult]]:
        """One condition's `datasets`, by dataset and then by method."""
        return _by_row(self.datasets, condition, "dataset")

    def findings(self) -> "Findings":
        """These fields alone."""
        return Findings(**{name: getattr(self, name) for name in attrs.fields_dict(Findings)})

    def document(self, figure_data: bool = False) -> dict[str, Any]:
        """As JSON has them."""
        whole = attrs.asdict(self.findings())
        return {k: v for k, v in whole.items() if figure_data or k not in ("close_up", "details")}

    def entries_of(self, kind: str) -> dict[str, Entry]:
        """Those of one kind, such as `solver` or `dataset`, by label."""
        return {entry.label: entry for entry in self.entries if entry.kind == kind}


def read_published(path: Path) -> Findings:
    import cattrs  # Workers need not.

    try:
        with File(path).open_bytes() as stream:  # It limits how far a file may unpack.
            document = json.load(stream)
        refuse_newer(document["format"], path)
        return cattrs.structure(document, Findings)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is neither a results folder nor published scores ({describe(error)})."
        ) from None


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT:
        raise InputError(f"{path} is from a newer tlkit; this one reads format {FORMAT}. Upgrade.")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _by_row(results: Iterable[Any], condition: str, field: str) -> dict[Any, dict[str, Any]]:
    rows = grouped((r for r in results if r.condition == condition), attrgetter(field))
    return {name: {result.method: result for result in row} for name, row in rows.items()}


def unique(name: str, uses: Counter[str]) -> str:
    """The name, with `-2` and so on if it was used before, in whatever case."""
    uses[key := name.casefold()] += 1
    return name if uses[key] == 1 else unique(f"{name}-{uses[key]}", uses)
