"""Settings that live inside libraries and change what code does. Workers are given them too."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

Values = dict[str, Any]


class Knobs(NamedTuple):
    read: Callable[[Any], Values]
    write: Callable[[Any, Values], object]
    telling: Callable[[Any, Values], Values]
    """Those that can change a result and are not at their defaults."""


def _read_pandas(pd: Any) -> Values:
    # The public way to read a deprecated option warns, and there is none to list the defaults.
    config = pd._config.config
    places = {name: config._get_root(name) for name in config._registered_options}
    return {name: group[key] for name, (group, key) in places.items()}


def _write_pandas(pd: Any, wanted: Values) -> None:
    for name, value in _read_pandas(pd).items():
        if wanted.get(name, value) != value:
            pd.set_option(name, wanted[name])


def _telling_pandas(pd: Any, now: Values) -> Values:
    options = pd._config.config._registered_options
    behavioural = (name for name in now if name.startswith(("mode.", "future.")))
    return {name: now[name] for name in behavioural if now[name] != options[name].defval}


def _write_decimal(decimal: Any, wanted: Values) -> None:
    for name, value in wanted.items():
        setattr(decimal.getcontext(), name, value)


KNOBS = {
    "decimal": Knobs(
        lambda decimal: {n: getattr(decimal.getcontext(), n) for n in ("prec", "rounding")},
        _write_decimal,
        lambda decimal, now: {
            n: v for n, v in now.items() if v != getattr(decimal.DefaultContext, n)
        },
    ),
    "matplotlib": Knobs(
        # As a plain dict, because asking it for the backend would load one.
        lambda mpl: {
            n: v
            for n, v in dict.items(mpl.rcParams)
            if n not in ("backend", "interactive", "backend_fallback")
        },
        lambda mpl, wanted: dict.update(mpl.rcParams, wanted),
        lambda mpl, now: {n: v for n, v in now.items() if v != dict.get(mpl.rcParamsDefault, n)},
    ),
    "numpy": Knobs(
        lambda np: np.geterr(),
        lambda np, wanted: np.seterr(**wanted),
        lambda _, now: {name: action for name, action in now.items() if action == "raise"},
    ),
    "pandas": Knobs(
        _read_pandas,
        _write_pandas,
        _telling_pandas,
    ),
    "sklearn": Knobs(
        lambda sklearn: sklearn.get_config(),
        lambda sklearn, wanted: sklearn.set_config(**wanted),
        lambda _, now: {n: v for n, v in now.items() if n == "transform_output" and v != "default"},
    ),
}


def current_settings(library: str) -> Values | None:
    """None if the library is not loaded, or another thread is still importing it."""
    if library in sys.modules:
        with suppress(AttributeError):
            return KNOBS[library].read(sys.modules[library])
    return None


def telling_settings(library: str) -> Values:
    now = current_settings(library)
    return KNOBS[library].telling(sys.modules[library], now) if now else {}
