"""Each kind of definition, as a strict type checker must accept it."""

from collections.abc import Iterator

from pydantic import BaseModel

import rivers as rs

handler = rs.PickleIOHandler("warehouse")


class Limits(BaseModel):
    rows: int = 10


@rs.Hook.success
def log_success(context: rs.HookContext) -> None:
    print(context.asset_name, context.output)


@rs.Hook.failure(name="alert")
def send_alert(context: rs.HookContext[Limits]) -> None:
    print(context.error, context.config.rows)


class Orders(rs.Asset):
    io_handler = handler
    kinds = "table"
    tags = ["daily"]
    group = "sales"
    hooks = [log_success, send_alert]
    metadata = {"rivers/executor": "in_process"}
    retry = rs.RetryPolicy(2, rs.Backoff.exponential(1))

    @classmethod
    def materialize(cls, ctx: rs.AssetExecutionContext[Limits]) -> list[int]:
        return list(range(ctx.config.rows))


class Ingest(rs.MultiAsset):
    customers = rs.AssetDef(io_handler=handler)
    returns = rs.AssetDef(group="sales")
    deps = [Orders]

    @classmethod
    def materialize(cls, ctx: rs.AssetExecutionContext) -> Iterator[rs.Output]:
        yield rs.Output([1], output_name="customers")
        yield rs.Output([2], output_name="returns")


@rs.Task
def margin(orders: list[int]) -> int:
    return sum(orders)


class Margins(rs.GraphAsset):
    io_handler = handler

    @classmethod
    def compose(cls, orders: list[int]) -> object:
        return margin(orders)


class VendorFeed(rs.ExternalAsset):
    io_handler = handler

    @classmethod
    def observe(cls) -> rs.Observation:
        return rs.Observation(metadata={"rows": rs.MetadataValue.int(1)}, data_version="v1")


@rs.Asset(hooks=[log_success])
def answer() -> int:
    return 42


@rs.Asset
def doubled(answer: int) -> int:
    return 2 * answer


repo = rs.CodeRepository(
    assets=[Orders, Ingest, Margins, VendorFeed, answer, doubled],
    jobs=[rs.Job(name="nightly", assets=[Orders, Ingest], executor=rs.Executor.in_process())],
)
result: rs.RunResult = repo.get_job("nightly").execute(raise_on_error=False)
