"""Other libraries' estimators as bytes, by skops, which runs no code from a file.

skops builds the objects of the installed libraries, and believes their arrays. So the bytes are
first read as plain `Record`s, which need no library: to check them, and to convert them to parts.
"""

import copy
import importlib
import io
import json
import re
import sys
import warnings
import zipfile
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any

import numpy as np

from tlkit.core.errors import InputError, describe, listing
from tlkit.core.stored import require_indices, require_shapes
from tlkit.store.archive import bounded, read_member

# Of functions, only these may be named: they compute on arrays and touch nothing else.
_FUNCTIONS = (
    *("sklearn.feature_selection.", "sklearn.metrics.", "sklearn.utils.validation."),
    "ot.da.distribution_estimation_uniform",
)
_HARMLESS = re.compile(
    r"numpy\.dtype|collections\.OrderedDict|functools\.partial"
    r"|scipy\.(interpolate\._bsplines\._?BSpline|\w+\.array_api_compat\.numpy\._aliases\.asarray)"
    r"|numpy\._core\._multiarray_umath\.(exp\w*|log\w*|sqrt|square|(arc)?(sin|cos|tan)h?)"
    r"|(lightgbm|xgboost)\.(basic\.Booster|core\.Booster|sklearn\.(LGBM|XGB)\w+)"
)
_FULL_NAMES = {"_loss": "sklearn._loss._loss"}  # So boosting names it before scikit-learn 1.9.
_NEVER = {"datasets", "externals", "tests", "_testing", "conftest", "__main__"}
_TABLES_OF_ROWS = {
    *("_fit_X", "X_", "X_fit_", "X_train_"),
    *("_x_scores", "component_indices_", "support_vectors_"),
}


def is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def to_bytes(estimator: Any, packages: Collection[str]) -> bytes:
    """It may hold classes of scikit-learn and of `packages`. Only what will load is written."""
    import skops.io

    refusal = f"This model cannot be saved, as its {type(estimator).__name__}"
    try:
        data: bytes = skops.io.dumps(_pruned(estimator))
    except Exception as error:
        raise InputError(f"{refusal} cannot be written ({describe(error)}).") from None
    names = skops.io.get_untrusted_types(data=data)
    if foreign := [name for name in names if not _is_trusted(name, packages)]:
        raise InputError(
            f"{refusal} holds {listing(foreign)}, and a model file never runs code from elsewhere. "
            "Use scikit-learn's own parts, or register the estimator from a package that has them."
        )
    return data


class Record(SimpleNamespace):
    """An object's attributes without its class, whose full name is `kind`."""


class Written:
    """The bytes of an estimator. `plain` is the same made of `records`, whose indices are sound."""

    def __init__(self, data: bytes) -> None:
        self._data, self._archive = data, bounded(zipfile.ZipFile(io.BytesIO(data)), len(data))
        self._known: dict[Any, Any] = {}
        self._unread = 2 * len(data)  # One array must not stand for very many.
        self.records: list[Record] = []
        self.plain = self._read(json.loads(self._archive.read("schema.json")))
        for record in self.records:
            _check(record)

    @property
    def libraries(self) -> dict[str, str | None]:
        """Each one's module, and the version that wrote it if that is told."""
        found = dict.fromkeys(record.kind.partition(".")[0] for record in self.records)
        told = (vars(record).get("_sklearn_version") for record in self.records)
        return found | {"sklearn": next(filter(None, told), None)}

    @property
    def reveals(self) -> str:
        name = self.plain.kind.rpartition(".")[2]
        if any(_TABLES_OF_ROWS & vars(record).keys() for record in self.records):
            return f"the training rows of its {name}"
        is_known = all(
            r.kind.startswith(("sklearn.", "_loss.", "lightgbm.", "xgboost."))
            for r in self.records
            if any(key.endswith("_") for key in vars(r))
        )
        return "" if is_known else f"whatever rows its {name} keeps"

    def built(self, packages: Collection[str]) -> Any:
        import sklearn
        import skops.io

        with sklearn.config_context(), warnings.catch_warnings():  # skada changes the settings.
            warnings.simplefilter("ignore")  # About versions, which the caller judges by answers.
            names = skops.io.get_untrusted_types(data=self._data)
            if foreign := [name for name in names if not _is_trusted(name, packages)]:
                cause = "which no installed plugin vouches for"
                raise LookupError(f"it holds {listing(foreign)}, {cause}")
            return skops.io.loads(self._data, trusted=names)

    def _read(self, node: Any) -> Any:
        if "__loader__" not in node:
            return {key: self._read(part) for key, part in node.items() if isinstance(part, dict)}
        if (key := node.get("__id__") or object()) not in self._known:
            self._known[key] = self._value(node)
        return self._known[key]

    def _value(self, node: dict[str, Any]) -> Any:
        loader, content = node["__loader__"], node.get("content")
        if "file" in node:
            self._unread -= self._archive.getinfo(node["file"]).file_size
            if self._unread < 0:
                raise ValueError("an estimator is larger than its bytes")
            if loader == "NdArrayNode":
                return read_member(self._archive, node["file"])[()]
            data = self._archive.read(node["file"])
            return _sparse(data) if loader == "SparseMatrixNode" else data
        if loader == "JsonNode":
            return json.loads(node["content"])
        if isinstance(content, list):
            return [self._read(item) for item in content]
        if loader == "DictNode":
            return {key: self._read(value) for key, value in node["content"].items()}
        state = self._read(content) if isinstance(content, dict) else {}
        state = state if isinstance(state, dict) else {"state": state}
        state = state | self._read(node.get("__reduce__", {}))
        self.records.append(Record(**state | {"kind": f"{node['__module__']}.{node['__class__']}"}))
        return self.records[-1]


def version_of(library: str) -> str | None:
    return getattr(sys.modules.get(library), "__version__", None)


def require_tree(left: Any, right: Any, features: Any, width: int, inner: Any) -> None:
    """From the root, which is first, no `inner` node leads outside the tree or round in a loop."""
    require_shapes("n n n", *map(np.asarray, (left, right, features)))
    children = np.concatenate([np.asarray(side, np.int64)[inner] for side in (left, right)])
    require_indices(children, len(left), least=1)
    require_indices(np.asarray(features, np.int64)[inner], width)
    if not len(left) or len(np.unique(children)) < len(children):
        raise ValueError("a tree leads back to an earlier node")


def check_lightgbm(text: str) -> str:
    """The model's text, without the offsets that LightGBM would believe."""
    head, *trees = text.partition("end of trees")[0].split("\nTree=")
    width = int(dict(re.findall(r"(\w+)=(.*)", head))["max_feature_idx"]) + 1
    for tree in trees:
        lines = {key: value.split() for key, value in re.findall(r"(\w+)=(.*)", tree)}
        keys = "left_child", "right_child", "split_feature", "decision_type", "cat_boundaries"
        left, right, features, kinds, bounds = (np.array(lines.get(k, []), np.int64) for k in keys)
        leaves = np.zeros(len(lines["leaf_value"]), np.int64)
        if not int(lines["num_leaves"][0]) == len(leaves) == len(left) + 1:
            raise ValueError("a tree has another number of nodes than it says")
        left, right = (np.r_[np.where(n < 0, len(n) + ~n, n), leaves] for n in (left, right))
        require_tree(left, right, np.r_[features, leaves], width, slice(len(features)))
        require_indices(np.array(lines.get("leaf_features", []), np.int64), width)
        require_indices(bounds, len(lines.get("cat_threshold", [])) + 1)
        sets = np.array(lines["threshold"], float)[kinds % 2 == 1]
        require_indices(sets.astype(np.int64), len(bounds) - 1)
    return re.sub(r"(?m)^tree_sizes=.*\n", "", text)


def check_xgboost(text: bytes | bytearray) -> None:
    learner = json.loads(text)["learner"]
    sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
    model = booster.get("gbtree", booster)["model"]
    outputs = max(int(sizes["num_class"]), int(sizes["num_target"]))
    require_indices(np.array(model.get("tree_info", []), np.int64), outputs)
    for tree in model.get("trees", []):
        left, right, features = tree["left_children"], tree["right_children"], tree["split_indices"]
        require_tree(left, right, features, int(sizes["num_feature"]), np.array(left) != -1)


def _check(record: Any) -> None:
    """The arrays that compiled code would follow without looking."""
    name, fields = record.kind.rpartition(".")[2], vars(record)
    if "tree_" in fields and hasattr(record.tree_, "nodes"):
        tree, nodes = record.tree_, record.tree_.nodes
        left, right, features = (nodes[k] for k in ("left_child", "right_child", "feature"))
        require_tree(left, right, features, record.n_features_in_, left != -1)
        require_shapes("n nok", nodes, tree.values)
        if tree.node_count != len(nodes):
            raise ValueError("a tree has another number of nodes than it says")
    if "estimators_" in fields and name.startswith("GradientBoosting"):
        widths = [tree.n_features_in_ for trees in record.estimators_ for tree in trees]
        require_indices(np.array(widths), record.n_features_in_ + 1)
    for tree in (tree for trees in fields.get("_predictors", ()) for tree in trees):
        left, right, features = (tree.nodes[k] for k in ("left", "right", "feature_idx"))
        require_tree(left, right, features, record.n_features_in_, tree.nodes["is_leaf"] == 0)
        sets = tree.nodes["bitset_idx"][tree.nodes["is_categorical"] != 0]
        require_indices(sets, len(tree.raw_left_cat_bitsets))
    if "_n_support" in fields:
        weights, count = record._dual_coef_, len(record._n_support)
        require_shapes("n kn p", record.support_, weights, record._intercept_)
        require_indices(record._n_support, len(record.support_) + 1)
        platt = {len(fields.get(key, ())) for key in ("_probA", "_probB")} - {0}
        has_all_duels = {len(record._intercept_), *platt} == {count * (count - 1) // 2}
        shapes = (len(record.support_), record.shape_fit_[1]), (0, 0)
        has_all_vectors = weights.shape[0] == count - 1 and record.support_vectors_.shape in shapes
        if not (has_all_duels and has_all_vectors):
            raise ValueError("the arrays of a support vector machine do not match")
    if name.startswith(("KDTree", "BallTree")) and "state" in fields:
        rows, order, nodes, bounds = record.state[:4]
        require_indices(order, len(rows), (len(rows),))
        require_indices(np.r_[nodes["idx_start"], nodes["idx_end"]], len(rows) + 1)
        require_indices(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2, len(nodes))
        require_shapes("n snd", nodes, bounds)
    if record.kind == "lightgbm.basic.Booster":
        check_lightgbm(fields.get("_handle") or record.handle)
    if record.kind == "xgboost.core.Booster":
        import xgboost

        (booster := xgboost.Booster()).__setstate__({"handle": bytearray(record.handle)})
        check_xgboost(booster.save_raw("json"))


def _sparse(data: bytes) -> Any:
    import scipy.sparse

    archive = bounded(zipfile.ZipFile(io.BytesIO(data)), 4 * len(data))
    for name in archive.namelist():
        read_member(archive, name)
    matrix = scipy.sparse.load_npz(io.BytesIO(data))
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _pruned(estimator: Any) -> Any:
    """A copy without what skops cannot follow and predicting does not need."""
    parts: dict[int, Any] = {}
    estimator = copy.deepcopy(estimator, parts)
    for part in parts.values():
        if type(part).__name__.endswith("MetadataRequest") and not isinstance(part.owner, str):
            part.owner = type(part.owner).__name__
        elif type(part).__name__.endswith("SearchCV") and hasattr(part, "best_params_"):
            part.param_distributions = {key: [value] for key, value in part.best_params_.items()}
            part.scoring = part.scorer_ = None
    return estimator


def _is_trusted(name: str, packages: Collection[str]) -> bool:
    module, _, attribute = name.rpartition(".")
    path = _FULL_NAMES.get(module, module).split(".")
    if path[0] not in ("sklearn", *packages) or _NEVER.intersection(path[1:]):
        return bool(_HARMLESS.fullmatch(name))
    try:
        value = getattr(importlib.import_module(".".join(path)), attribute)
    except (ImportError, AttributeError):
        return False
    is_defined_there = getattr(value, "__module__", None) == module
    return is_defined_there and (isinstance(value, type) or name.startswith(_FUNCTIONS))
