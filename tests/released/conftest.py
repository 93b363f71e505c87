from pathlib import Path

import pytest

import tlkit

collect_ignore = ["plugins"]


@pytest.fixture(scope="session")
def old_plugins():
    """Each plugin file of 0.1.0, by the name of its first component."""
    folder = Path(__file__).parent / "plugins"
    packages = {path.parts[-3]: path for path in folder.glob("*/tlkit_plugin_*/__init__.py")}
    return {path.stem: path for path in folder.glob("*.py")} | packages


@pytest.fixture
def old_registry(old_plugins):
    registry = tlkit.Registry.discover()
    for path in old_plugins.values():
        registry.add_file(path)
    return registry
