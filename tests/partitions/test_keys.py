"""Keys, definitions, ranges and mappings, mostly by their properties."""

from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rivers as rs
from rivers import PartitionKey as Key
from rivers import PartitionKeyRange as Range
from rivers import PartitionMapping as Mapping
from rivers import PartitionsDefinition as Parts
from rivers.exceptions import PartitionDefinitionError, PartitionValidationError

texts = st.text(
    st.characters(min_codepoint=32, exclude_characters="|,", codec="utf-8"), min_size=1, max_size=6
)
statics = st.lists(texts, min_size=1, max_size=4, unique=True).map(Parts.static_)
starts = st.datetimes(datetime(1990, 1, 1), datetime(2025, 1, 1)).map(
    lambda t: t.replace(microsecond=0)
)
CRONS = ["*/15 * * * *", "30 1,2 * * *", "0 0 * * MON", "0 0 1 * *", "*/20 0 0 * * *"]


@st.composite
def windows(draw):
    start, count = draw(starts), draw(st.integers(2, 9))
    match draw(st.integers(0, 3)):
        case 0:
            return Parts.daily(
                start,
                start + timedelta(days=count),
                draw(st.sampled_from(["%Y-%m-%d", "%d/%m/%Y"])),
            )
        case 1:
            return Parts.hourly(start, start + timedelta(hours=count))
        case 2:
            seconds = draw(st.integers(1, 10**6))
            return Parts.time_window(
                start, None, seconds, start + timedelta(seconds=seconds * count)
            )
    cron = draw(st.sampled_from(CRONS))
    return Parts.time_window(
        start,
        cron,
        end=start
        + timedelta(hours=2 if "/15" in cron else 1500 if "MON" in cron or "1 *" in cron else 50),
    )


singles = statics | windows()
definitions = singles | st.dictionaries(
    st.sampled_from("abc"), singles, min_size=2, max_size=2
).map(Parts.multi)


def keys_of(definition):
    return [str(key) for key in definition.get_partition_keys()]


def planned(definition, wanted):
    repo = rs.CodeRepository([rs.Asset(lambda: 1, name="a", partitions_def=definition)])
    return [str(key) for key in repo.backfill(partition_range=wanted, dry_run=True).partition_keys]


@given(definitions)
def test_every_key_round_trips(definition):
    keys = definition.get_partition_keys()
    assert len(set(keys)) == len(keys) > 0
    for key in keys:
        assert definition.validate_partition_key(key) and definition.validate_partition_key(
            str(key)
        )
        assert rs.PartitionContext([str(key)], definition).key == key
        assert not definition.validate_partition_key(f"{key}\U0010fffe")


@given(windows())
def test_windows_tile_the_time_between_start_and_end(definition):
    spans = [rs.PartitionContext([key], definition).time_window() for key in keys_of(definition)]
    assert [start for start, _ in spans[1:]] == [end for _, end in spans[:-1]]
    assert (
        definition.grid.start <= spans[0][0] and spans[-1][0] < definition.grid.end <= spans[-1][1]
    )


@settings(max_examples=40)
@given(singles, st.data())
def test_a_range_is_a_slice_of_the_keys(definition, data):
    keys = keys_of(definition)
    low, high = sorted(data.draw(st.integers(0, len(keys) - 1)) for _ in "ab")
    assert planned(definition, Range.single(keys[low], keys[high])) == keys[low : high + 1]
    both = Parts.multi({"x": definition, "y": Parts.static_(["p", "q"])})
    wanted = Range.multi({"x": (keys[low], keys[high]), "y": ["q"]})
    assert planned(both, wanted) == [f"x={key}|y=q" for key in keys[low : high + 1]]


def reads(own, upstream, mapping):
    """What each key of a reader is given, where each upstream value is its own key."""
    up = rs.Asset(
        lambda ctx: ctx.partition_key if upstream else "whole", name="up", partitions_def=upstream
    )
    down = rs.Asset(
        lambda up: [up], name="down", partitions_def=own, deps=[rs.AssetDef.input("up", mapping)]
    )
    repo = rs.CodeRepository([up, down], default_executor=rs.Executor.in_process())
    repo.materialize(only_stale=True)
    assert repo.materialize(only_stale=True).materialized_assets == []
    got = repo.load_node("down")
    return {key: value[0] for key, value in got.items()} if own else got[0]


@settings(max_examples=25)
@given(windows(), st.integers(-3, 3))
def test_a_shifted_window_is_that_many_keys_away(definition, offset):
    keys = keys_of(definition)
    expected = {
        key: keys[n + offset] if 0 <= n + offset < len(keys) else None for n, key in enumerate(keys)
    }
    assert reads(definition, definition, Mapping.time_window(offset)) == expected


@settings(max_examples=25)
@given(statics, statics, st.data())
def test_mappings_between_static_keys(own, upstream, data):
    ours, theirs = keys_of(own), keys_of(upstream)
    pairs = {key: data.draw(st.sampled_from(theirs)) for key in ours}
    assert reads(own, upstream, Mapping.static_(pairs)) == pairs
    assert reads(own, upstream, Mapping.subset()) == {k: k if k in theirs else None for k in ours}
    assert reads(None, upstream, Mapping.all_partitions()) == {key: key for key in theirs}
    assert reads(None, upstream, Mapping.specific_partitions(theirs[:1])) == {theirs[0]: theirs[0]}
    assert reads(own, None, Mapping.for_keys(ours[:1])) == dict.fromkeys(ours) | {ours[0]: "whole"}
    both = Parts.multi({"a": own, "b": upstream})
    assert reads(both, own, Mapping.multi_to_single("a")) == {
        f"a={a}|b={b}": a for a in ours for b in theirs
    }
    gathered = reads(own, both, Mapping.multi_to_single("a"))
    assert {a: [*got] for a, got in gathered.items()} == {
        a: [f"a={a}|b={b}" for b in theirs] for a in ours
    }


DAYS, AB = Parts.daily("2024-01-01", "2024-01-03"), Parts.static_(["a", "b"])


def test_a_mapping_by_dimension():
    own, upstream = Parts.multi({"day": DAYS, "site": AB}), Parts.multi({"day": DAYS, "place": AB})
    swap = Mapping.static_({"a": "b", "b": "a"})
    for links in ({"place": ("site", swap)}, {"site": ("place", swap)}):
        got = reads(own, upstream, Mapping.multi({"day": Mapping.time_window(-1), **links}))
        assert (got["day=2024-01-01|site=a"], got["day=2024-01-02|site=a"]) == (
            None,
            "day=2024-01-01|place=b",
        )


@pytest.mark.parametrize(
    ("own", "upstream", "mapping", "words"),
    [
        (None, AB, None, "all_partitions"),
        (Parts.static_(["a", "c"]), AB, None, "lacks the key 'c'"),
        (Parts.daily("2023-12-31", "2024-01-03"), DAYS, None, "2023-12-31"),
        (Parts.daily("2024-01-01"), DAYS, None, "lacks"),
        (Parts.hourly("2024-01-01", "2024-01-02"), DAYS, None, "lacks"),
        (Parts.dynamic("x"), AB, None, "dynamic keys"),
        (AB, AB, Mapping.specific_partitions(["a"]), "no partitions"),
        (None, AB, Mapping.specific_partitions(["z"]), "no key 'z'"),
        (AB, None, Mapping.all_partitions(), "input has no partitions"),
        (AB, AB, Mapping.time_window(-1), "time windows on both sides"),
        (Parts.hourly("2024-01-01"), DAYS, Mapping.time_window(-1), "no window of the input"),
        (AB, DAYS, Mapping.static_({"a": "2024-01-01"}), "'b', and it is not mapped"),
        (AB, AB, Mapping.for_keys(["a"]), "for_keys"),
        (Parts.multi({"a": AB, "b": AB}),) * 2
        + (Mapping.multi({"a": Mapping.identity()}), "all the dimensions"),
        (Parts.multi({"a": AB, "b": AB}), AB, Mapping.multi_to_single("c"), "no dimension 'c'"),
    ],
)
def test_a_mapping_that_cannot_hold(own, upstream, mapping, words):
    with pytest.raises(PartitionValidationError, match=f"down: it cannot read 'up'.*{words}"):
        reads(own, upstream, mapping)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Key.single("a|b"),
        lambda: Key.single(["a,b"]),
        lambda: Key.single(3),
        lambda: Key.multi({"a=b": "c"}),
        lambda: Parts.static_([]),
        lambda: Parts.static_("abc"),
        lambda: Parts.daily("01/02/2024"),
        lambda: Parts.daily("2024-01-02", "2024-01-01"),
        lambda: Parts.daily("2024-01-01", fmt="%m-%d"),
        lambda: Parts.daily("2024-01-01T00:00+02:00"),
        lambda: Parts.hourly("2024-01-01", fmt="%Y-%m-%d %I"),
        lambda: Parts.time_window("2024-01-01"),
        lambda: Parts.time_window("2024-01-01", "61 * * * *"),
        lambda: Parts.time_window("2000-01-01", interval_seconds=1).get_partition_keys(),
        lambda: Parts.multi({"a": Parts.multi({"b": AB})}),
        lambda: Parts.dynamic("x").get_partition_keys(),
        lambda: rs.BackfillStrategy.per_dimension(["a"], ["a"]),
    ],
)
def test_what_is_malformed_is_refused(make):
    with pytest.raises(PartitionDefinitionError):
        make()


def test_the_current_window_is_the_last_and_one_key_lists_none():
    today = datetime.now(UTC).date()
    days = Parts.daily(today - timedelta(2))
    assert keys_of(days)[-1] == today.isoformat() and isinstance(days, Parts.TimeWindow)
    assert not days.validate_partition_key(today + timedelta(1))
    assert planned(days, None) == keys_of(days)[:-1]
    assert Parts.time_window("2000-01-01", interval_seconds=1).validate_partition_key(
        "2020-02-29T12:00:01"
    )
    assert planned(DAYS, Range.single(date(2024, 1, 2), "2024-1-2")) == ["2024-01-02"]
    assert str(Key.multi({"b": "1", "a": ["x", "y"]})) == "a=x,y|b=1"
