from typing import Literal

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tlkit
from support import MeanShift
from tlkit.core.component import spell


@attrs.frozen(kw_only=True)
class Knobs(MeanShift):
    count: int = tlkit.param(1, "")
    flag: bool = tlkit.param(False, "")
    rate: float | None = tlkit.param(None, "", attrs.validators.gt(0))
    mode: Literal["fast", "exact"] = tlkit.param("fast", "")
    sizes: tuple[int, ...] = tlkit.param((), "")
    plain: int = 3


@given(
    st.builds(
        Knobs,
        count=st.integers(-(10**9), 10**9),
        flag=st.booleans(),
        rate=st.none() | st.floats(1e-300, 1e300),
        mode=st.sampled_from(["fast", "exact"]),
        sizes=st.lists(st.integers(0, 99)),
        plain=st.integers(0, 9),
    )
)
def test_settings_survive_being_written_as_text(knobs):
    assert Knobs().configured({k: spell(v) for k, v in knobs.settings().items()}) == knobs


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"count": "1.5"}, "'count' takes int"),
        ({"count": True}, "'count' takes int"),
        ({"count": None}, "'count' takes int"),
        ({"flag": "maybe"}, "'flag' takes bool"),
        ({"rate": "nan"}, r"takes float \| auto"),
        ({"rate": 0}, "must be > 0"),
        ({"mode": "exct"}, "Did you mean 'exact'"),
        ({"sizes": "1,x"}, "takes int,"),
    ],
)
def test_bad_values_are_refused_however_they_arrive(changes, message):
    with pytest.raises(tlkit.InputError, match=message):
        Knobs().configured(changes)
    with pytest.raises(tlkit.InputError, match=message):
        Knobs(**changes)
