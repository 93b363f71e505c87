"""Writing a new plugin package from the templates."""

import re
from importlib import resources
from pathlib import Path
from string import Template

from tlkit.core.errors import InputError, unknown
from tlkit.registry import installed

_TRY_IT = {
    "solver": "tlkit compare {name} {adapted}",
    "dataset": "tlkit compare --dataset {name}",
    "protocol": "tlkit compare {adapted} --protocol {name}",
    "evaluator": "tlkit compare {adapted} --evaluator {name}",
    "scorer": "tlkit compare {unadapted} --tune {name}",
    "estimator": "tlkit compare {unadapted} --set {unadapted}.classifier={name}",
}


def write_plugin(folder: Path, name: str, kind: str, response: str = "classes") -> None:
    if kind not in _TRY_IT:
        raise unknown("kind", kind, _TRY_IT)
    if response not in ("classes", "values"):
        raise unknown("response", response, ("classes", "values"))
    for_values = response == "values" and kind != "estimator"
    if for_values and kind in ("protocol", "scorer"):
        raise InputError(f"Start a {kind} without --response, and then declare its `responses`.")
    if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9]*([-_][a-zA-Z0-9]+)*", name) or len(name) > 40:
        raise InputError(
            f"{name!r} will not do. Use up to 40 letters, digits and hyphens, as in my-method."
        )
    words = re.split("[-_]", name.lower())
    role = installed().role
    solvers = {which: role(f"solver:{which}")[0] for which in ("adapted", "unadapted")}
    data = f" --dataset {role('dataset:values')[0]}" if for_values and kind != "dataset" else ""
    values = {
        "name": name,
        "kind": kind,
        # The affixes keep any name clear of other packages, tlkit's own plugins and keywords.
        "package": "_".join(["tlkit_plugin", *words]),
        "Class": "".join(word.capitalize() for word in [*words, kind]),
        "try_it": _TRY_IT[kind].format(name=name, **solvers) + data,
    }
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{values['package']}/__init__.py": f"{kind}{'-values' * for_values}.py",
        "tests/test_conformance.py": "test.py",
    }
    try:
        folder.mkdir()
        for path, template in templates.items():
            text = (resources.files(__name__) / f"templates/{template}.txt").read_text("utf-8")
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(Template(text).substitute(values), "utf-8")
        (folder / values["package"] / "py.typed").touch()
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None
