import pytest

PIPELINE = """
DAYS = rs.PartitionsDefinition.daily("2024-01-01", "2024-01-06")
RATE, BROKEN = 2, "2024-01-04"

class Sales(rs.Asset):
    partitions_def = DAYS
    @classmethod
    def materialize(cls, ctx):
        print("loading", ctx.partition_key)
        return int(ctx.partition_key[-1]) * RATE

    @rs.action(outcome=rs.Outcome.Unmaterialize, partitioning=rs.ActionPartitioning.Optional)
    @classmethod
    def drop(cls, ctx):
        print("dropping", ctx.partition_key if ctx.has_partition_key else "all")

class Checked(rs.Asset):
    partitions_def = DAYS
    @classmethod
    def materialize(cls, ctx, sales):
        assert ctx.partition_key != BROKEN, "bad day"
        return sales

class Total(rs.Asset):
    deps = [rs.AssetDef.input("checked", rs.PartitionMapping.all_partitions())]
    @classmethod
    def materialize(cls, checked):
        return sum(checked.values())
"""


@pytest.fixture
def days(kernel):
    kernel.run(PIPELINE)
    return kernel


def test_a_bare_run_brings_partitions_up_to_date(days):
    cell = days.fail("%rivers run")
    assert "checked@2024-01-04 failed" in cell.traceback and "bad day" in cell.traceback
    assert (
        "1 failed · 9 ran · 1 skipped" in cell.text
        and 'alt="checked: 1 failed · 4 done"' in cell.html
    )
    assert "failed for `2024-01-04`: AssertionError: bad day" in days.run("%rivers status").text
    days.run("given = %rivers debug checked --inputs")
    assert days.value("given") == {"sales": 8}
    assert days.load("checked --partition 2024-01-02") == 4
    assert "checked failed" in days.fail("%rivers load checked").traceback

    assert "now stale: checked" in days.run("BROKEN = None").text
    assert "Would run up to 2" in days.run("%rivers run --dry-run").text
    assert days.ran() == {"checked", "total"} and days.load("total") == 30
    assert days.load("sales --partition 2024-01-01,2024-01-02") == {
        "2024-01-01": 2,
        "2024-01-02": 4,
    }
    assert "11 up to date" in days.run("%rivers run").text
    assert days.run("%rivers logs sales").text.count("loading") == 5
    assert days.run("%rivers logs sales@2024-01-03").text.count("loading") == 1
    assert "loading 2024-01-02" in days.run("%rivers show sales --partition 2024-01-02").text
    days.run("RATE = 3")
    assert "stale for `2024-01-01` and 4 more: `RATE`: 2 → 3" in days.run("%rivers why sales").text


def test_a_key_or_a_range(days):
    assert days.ran("--partition 2024-1-2") == {"sales", "checked"}
    assert (
        "would backfill 2 partitions: 2024-01-01, 2024-01-03"
        in days.run("%rivers backfill --to 2024-01-03 --dry-run").text
    )
    cell = days.run("done = %rivers backfill checked --from 2024-01-02 --no-raise")
    assert days.value("(done.completed, done.failed)") == (2, 1) and len(cell.displays) == 1
    days.run("done = %rivers backfill sales --from 2024-01-02 --force")
    assert days.value("done.completed") == 4
    assert len(days.run("%rivers runs").text.splitlines()) == 3
    assert "4 ran" in days.run(f"%rivers runs {days.value('done.run_ids[0]')}").text
    assert (
        "from '2024-01-01' to '2024-01-05'"
        in days.fail("%rivers run sales --partition 01/02/2024").traceback
    )


def test_an_action_that_deletes_lists_its_targets_and_needs_yes(days):
    days.run("%rivers backfill sales")
    assert (
        "drop would remove sales (all of it). Add --yes"
        in days.fail("%rivers action drop").traceback
    )
    refusal = days.fail("%rivers action drop sales+ --from 2024-01-04").traceback
    assert "sales (2 partitions, 2024-01-04 to 2024-01-05)" in refusal
    days.run("cleanup = rs.Job('cleanup', [Sales], action='drop')")
    assert "Add --yes" in days.fail("%rivers run --job cleanup").traceback
    assert (
        "dropping 2024-01-02" in days.run("%rivers action drop --partition 2024-01-02 --yes").text
    )
    days.run("statuses = %rivers status sales")
    assert days.value("[*statuses['sales'].partitions.values()]") == [
        "fresh",
        "missing",
        "fresh",
        "fresh",
        "fresh",
    ]
    assert "total has no action 'drop'" in days.fail("%rivers action drop total").traceback
    for flags in ('--from ""', "--partition 2024-01-01 --partition 2024-01-03"):
        assert "dropping" not in days.fail(f"%rivers action drop --yes {flags}").text


def test_assets_that_keep_rebound_partitions_are_named(days):
    assert days.run('DAYS = rs.PartitionsDefinition.daily("2024-01-01", "2024-01-06")').text == ""
    told = days.run('DAYS = rs.PartitionsDefinition.daily("2024-01-01", "2024-02-01")').text
    assert told == "rivers · still on the earlier DAYS: sales, checked"


def test_a_partition_given_as_an_asset_is_pointed_to_its_flag(days):
    assert "--partition 2024-01-02" in days.fail("%rivers show sales@2024-01-02").traceback
