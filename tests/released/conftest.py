import functools
from pathlib import Path

import pytest

import tlkit

HERE = Path(__file__).parent
collect_ignore_glob = ["*.*.*/*"]


@pytest.fixture(scope="session")
def plugins_of():
    """A release's plugin files by name: its own packages, and every single file."""

    def find(release):
        packages = (HERE / release / "plugins").glob("*/tlkit_plugin_*/__init__.py")
        files = {path.stem: path for path in HERE.glob("*/plugins/*.py")}
        return files | {path.parts[-3]: path for path in packages}

    return find


@pytest.fixture(scope="module")
def registry_of(plugins_of):
    @functools.cache
    def build(release):
        registry = tlkit.Registry.discover()
        for path in plugins_of(release).values():
            registry.add_file(path)
        return registry

    return build
