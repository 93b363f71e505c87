"""Finding plugins and looking up what they offer."""

from __future__ import annotations

import copy
import functools
import importlib.metadata
import inspect
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, overload

import attrs
import pluggy

from tlkit.core import hooks
from tlkit.core.component import Component, ResponseKind
from tlkit.core.errors import InputError, describe, listing, unknown
from tlkit.core.interfaces import Dataset, Estimator, Evaluator, Protocol, Scorer
from tlkit.core.reader import Reader
from tlkit.core.solver import Solver

if TYPE_CHECKING:
    from tlkit.core.task import Task

C = TypeVar("C", bound=Component)


@attrs.frozen
class Plugin:
    """Where components came from, and what went wrong while loading them."""

    name: str
    distribution: str = ""
    version: str = ""
    disabled: bool = False
    problems: tuple[str, ...] = attrs.field(default=(), eq=False)

    def __str__(self) -> str:
        package = f" ({self.distribution} {self.version})" if self.distribution else ""
        return self.name + package


@attrs.frozen
class PluginFile:
    """A plugin's code as it was read, so that worker processes run the very same."""

    path: Path
    source: bytes = attrs.field(repr=False)

    @property
    def module(self) -> str:
        return f"tlkit_plugin_file_{zlib.crc32(self.source):x}"

    def load(self) -> ModuleType:
        """As for a script, the modules beside it can be imported."""
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))
        module = sys.modules[self.module] = ModuleType(self.module)
        module.__file__ = str(self.path)
        exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        return module


def _all_of(kind: str) -> Any:
    return property(lambda registry: registry._of_kind(kind))


class Registry:
    """Solvers, datasets and every other kind of component by name. A name has one owner."""

    solvers: Mapping[str, type[Solver]] = _all_of("solver")
    datasets: Mapping[str, type[Dataset]] = _all_of("dataset")
    protocols: Mapping[str, type[Protocol]] = _all_of("protocol")
    evaluators: Mapping[str, type[Evaluator]] = _all_of("evaluator")
    scorers: Mapping[str, type[Scorer]] = _all_of("scorer")
    estimators: Mapping[str, type[Estimator]] = _all_of("estimator")
    readers: Mapping[str, type[Reader]] = _all_of("reader")

    def __init__(self) -> None:
        self._classes: dict[str, type[Component]] = {}
        self._kinds: dict[str, dict[str, Any]] = {}  # The same by kind, once asked for.
        self._origins: dict[str, Plugin] = {}
        self._claims: list[tuple[str, str]] = []  # A role, and the name that claims it.
        self._plugins: list[Plugin] = []
        self.files: list[PluginFile] = []

    @classmethod
    def discover(cls, disable: Iterable[str] = ()) -> Self:
        """Load every entry point in the group `tlkit`. A broken plugin stops no other.

        Plugins or distributions named in `disable` or in $TLKIT_DISABLE are not even imported.
        """
        registry, points = cls(), importlib.metadata.entry_points(group="tlkit")
        unwanted = {*disable, *os.environ.get("TLKIT_DISABLE", "").replace(",", " ").split()}
        found = [(Plugin(point.name, *_package_of(point.dist)), point.load) for point in points]
        # tlkit's own plugins go first, so that no new package changes what their names mean.
        found.sort(key=lambda pair: (pair[0].distribution != "tlkit", pair[0].distribution))
        for plugin, load in found:
            if unwanted & {plugin.name, plugin.distribution}:
                registry._plugins.append(attrs.evolve(plugin, disabled=True))
            else:
                registry._load(plugin, load)
        return registry

    @property
    def components(self) -> Mapping[str, type[Component]]:
        """Every kind together."""
        return MappingProxyType(self._classes)

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        return tuple(self._plugins)

    def origin(self, name: str) -> Plugin:
        """The plugin that provides a name."""
        if name not in self._origins:
            raise unknown("name", name, self._origins)
        return self._origins[name]

    def describe(self, name: str) -> dict[str, Any]:
        """A component's origin, parameters, papers and, for a solver, needs, as plain data."""
        origin, component = self.origin(name), self._classes[name]()
        parameters = [
            {"name": p.name, "type": p.type, "default": own, "help": p.help, "search": [*p.search]}
            for p, own in zip(component.parameters(), component.settings().values(), strict=True)
        ]
        return {
            "kind": component.kind,
            "name": name,
            "plugin": origin.name,
            "distribution": origin.distribution,
            "version": origin.version,
            "summary": component.summary(),
            "parameters": parameters,
            "papers": [attrs.asdict(paper) for paper in component.papers],
        } | ({"needs": attrs.asdict(component.needs)} if isinstance(component, Solver) else {})

    def solvers_for(
        self,
        task: Task | None = None,
        *,
        response: ResponseKind | None = None,
        shots: bool | None = None,
        unlabelled: bool | None = None,
        pairs: bool | None = None,
        trained: bool = False,
        other_features: bool = False,
        sparse: bool = False,
    ) -> list[str]:
        """The solvers that with their defaults take a task, if one is given, and have each ability.

        For `shots`, `unlabelled` and `pairs`, True asks for those that use them, and False for
        those that do without. `trained` is for a model as the source. `make_task` makes a task.
        """

        def is_able(solver: Solver) -> bool:
            needs = solver.needs
            uses = (shots, needs.shots), (unlabelled, needs.unlabelled), (pairs, needs.pairs)
            return (
                response in (None, *needs.responses)
                and not any(pair in ((True, "unused"), (False, "required")) for pair in uses)
                and not (trained and not solver.takes_models)
                and not (other_features and needs.same_features)
                and not (sparse and not needs.sparse)
                and not (task and solver.unmet(task))
            )

        return [name for name in self.solvers if is_able(self.resolve(name, "solver"))]

    def claimants(self, role: str) -> list[str]:
        """The names that plugins have claimed a role for, which may be none."""
        if role not in hooks.ROLES:
            raise unknown("role", role, hooks.ROLES)
        return list(dict.fromkeys(name for claimed, name in self._claims if claimed == role))

    def role(self, role: str) -> list[str]:
        """As `claimants`, but if there are none, the user is told what is missing."""
        if names := self.claimants(role):
            return names
        states = {
            "disabled": [plugin.name for plugin in self._plugins if plugin.disabled],
            "broken": [plugin.name for plugin in self._plugins if plugin.problems],
        }
        causes = [f" These are {how}: {listing(names)}." for how, names in states.items() if names]
        raise InputError(
            f"This needs {hooks.ROLES[role]}, which no active plugin provides.{''.join(causes)} "
            "See `tlkit list plugins`, and the variable TLKIT_DISABLE."
        )

    def add(self, component: type[C], *, replace: bool = False) -> type[C]:
        """Register a class, and return it so that this also works as a decorator."""
        _check(component)
        self._claim(component, Plugin(component.__module__), replace)
        return component

    def add_file(self, path: str | os.PathLike[str]) -> None:
        """Load a Python file that implements the hooks, as an installed plugin would."""
        if not Path(path).is_file():
            raise InputError(f"{path}: no such plugin file.")
        file = PluginFile(Path(path).resolve(), Path(path).read_bytes())
        if any(file.source == other.source for other in self.files):
            return
        plugin = self._load(Plugin(file.path.name), file.load)
        if plugin.problems:
            raise InputError(f"{path}: {' '.join(plugin.problems)}")
        self.files.append(file)

    def with_files(self, paths: Iterable[str | os.PathLike[str]]) -> Self:
        """A copy that also has these plugin files."""
        other = type(self)()
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()})
        for path in paths:
            other.add_file(path)
        return other

    @overload
    def resolve(self, given: object, kind: Literal["solver"]) -> Solver: ...
    @overload
    def resolve(self, given: object, kind: Literal["scorer"]) -> Scorer: ...
    @overload
    def resolve(self, given: type[C] | C, kind: None = None) -> C: ...
    @overload
    def resolve(self, given: object, kind: str | None = None) -> Any: ...
    def resolve(self, given: object, kind: str | None = None) -> Any:
        """An instance, of one kind if that is given, from its name, its class or an instance."""
        if isinstance(given, str):
            if given not in self._classes:
                raise unknown(kind or "name", given, self._of_kind(kind) if kind else self._classes)
            if kind not in (None, self._classes[given].kind):
                raise InputError(f"{given!r} is a {self._classes[given].kind}, not a {kind}.")
            return self._classes[given]().among(self._classes)
        component = given if isinstance(given, type) else type(given)
        _check(component, kind)
        instance: Any = component() if given is component else given
        return instance.among(self._classes)

    def _of_kind(self, kind: str) -> Mapping[str, Any]:
        if kind not in self._kinds:
            self._kinds[kind] = {n: c for n, c in self._classes.items() if c.kind == kind}
        return MappingProxyType(self._kinds[kind])

    def _claim(self, component: type[Component], plugin: Plugin, replace: bool = False) -> None:
        name, holder = component.name, self._classes.get(component.name)
        if holder is component:
            return
        # Running a notebook's cell again defines the same class anew.
        is_in_notebook = plugin.name == "__main__" and self._origins.get(name) == plugin
        is_rerun = holder and is_in_notebook and holder.__qualname__ == component.__qualname__
        if holder and not (replace or is_rerun):
            raise InputError(f"{plugin} cannot add {name!r}: {self._origins[name]} has that name.")
        self._classes[name], self._origins[name], self._kinds = component, plugin, {}

    def _load(self, plugin: Plugin, load: Callable[[], object]) -> Plugin:
        problems = []
        try:
            offers, claims = _offers(load())
        except (Exception, SystemExit) as error:
            offers, claims, problems = [], [], [describe(error)]
        for kind, component in offers:
            try:
                _check(component, kind)
                component().settings()
                self._claim(component, plugin)
            except Exception as error:
                problems.append(describe(error))
        self._claims += [(role, c.name) for role, c in claims if c in self._classes.values()]
        self._plugins.append(attrs.evolve(plugin, problems=tuple(problems)))
        return self._plugins[-1]


@functools.cache
def installed() -> Registry:
    """What `fit` and `compare` use when given no registry. Nothing is ever added to it."""
    return Registry.discover()


@functools.lru_cache(maxsize=1)
def _package_of(distribution: importlib.metadata.Distribution | None) -> tuple[str, str]:
    """Its name and version. Each look-up parses its metadata, README and all."""
    return (distribution.name, distribution.version) if distribution else ("", "")


def _offers(module: object) -> tuple[list[tuple[str, Any]], list[tuple[str, Any]]]:
    """One plugin's classes by kind and by role. It gets a manager of its own, to fail alone."""
    manager = pluggy.PluginManager("tlkit")
    manager.register(module)
    names = [caller.name for caller in manager.get_hookcallers(module) or ()]
    if not names:
        raise InputError("It has no function marked with @tlkit.hookimpl.")
    offers, claims, known = [], [], [*hooks.INTERFACES, "tlkit_roles"]
    for name in names:
        if name not in known:
            raise unknown("hook", name, known)
        hook = getattr(manager.hook, name)
        if wanted := [argument for each in hook.get_hookimpls() for argument in each.argnames]:
            raise InputError(f"{name} must take no arguments, but it takes {listing(wanted)}.")
        offered = next(iter(hook()), None)
        if not isinstance(offered, Iterable):
            raise InputError(f"{name} must return a list of classes, not {offered!r}.")
        if name in hooks.INTERFACES:
            offers += [(hooks.INTERFACES[name].kind, component) for component in offered]
        else:
            claims = [(role, c) for role, classes in dict(offered).items() for c in classes]
    for role, component in claims:
        if role not in hooks.ROLES:
            raise unknown("role", role, hooks.ROLES)
        _check(component, role.partition(":")[0])
    return offers, claims


def _check(component: Any, kind: str | None = None) -> None:
    interfaces = tuple(each for each in hooks.INTERFACES.values() if kind in (None, each.kind))
    if not (isinstance(component, type) and issubclass(component, interfaces)):
        expected = " or ".join(f"tlkit.{interface.__name__}" for interface in interfaces)
        raise InputError(f"{component!r} is not a subclass of {expected}.")
    interface = next(interface for interface in interfaces if issubclass(component, interface))
    for field in attrs.fields(component):
        if "help" in field.metadata and (field.name == "name" or hasattr(interface, field.name)):
            raise InputError(f"{component.__name__}: the parameter name {field.name} is reserved.")
    if not isinstance(getattr(component, "name", None), str):
        raise InputError(f'{component.__name__} needs a name, such as `name = "my-method"`.')
    if inspect.isabstract(component):
        missing = ", ".join(sorted(component.__abstractmethods__))
        raise InputError(f"{component.__name__} must define {missing}.")
    if type(attrs.field()) in map(type, vars(component).values()):
        raise InputError(f"{component.__name__} needs the decorator @attrs.frozen(kw_only=True).")
