import os
from pathlib import Path

import pytest
from pydantic import BaseModel, PrivateAttr, SecretStr, field_validator
from pydantic_settings import BaseSettings

import rivers as rs
from rivers import exceptions


def test_config_is_typed_validated_and_lasts_one_run(form, repository, monkeypatch):
    class Training(BaseSettings):
        depth: int = 3
        label: str = "none"

        @field_validator("label")
        @classmethod
        def shout(cls, text):
            return text.upper()

    @form.single()
    def model(ctx: rs.AssetExecutionContext[Training]):
        return ctx.config.depth, ctx.config.label, isinstance(ctx.config, Training)

    repo = repository(model)
    repo.materialize(config={"model": {"depth": "5", "label": "a"}})
    assert repo.load_node("model") == (5, "A", True)
    monkeypatch.setenv("DEPTH", "8")
    repo.materialize()
    assert repo.load_node("model") == (8, "NONE", True)


class Needs(BaseModel):
    rows: int


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "model: its config is not valid.*rows: Field required"),
        ({"modle": {"rows": 1}}, "Did you mean 'model'"),
        ({"model": {"row": 1}}, "no field 'row'. Did you mean 'rows'"),
        ({"model": {"rows": "many"}}, "rows: Input should be a valid integer"),
        ({"model": {"rows": 1}, "plain": {"rows": 1}}, "plain: it takes no config"),
    ],
)
def test_bad_config_is_refused_before_anything_runs(form, config, message):
    @form.single()
    def model(ctx: rs.AssetExecutionContext[Needs]):
        return 1

    repo = rs.CodeRepository([model, rs.Asset(lambda: 1, name="plain")])
    with pytest.raises(exceptions.ConfigurationError, match=message):
        repo.materialize(config=config)
    assert repo.storage.get_runs() == []


def test_an_inner_task_takes_config_by_either_name(repository):
    @rs.Task
    def sized(ctx: rs.TaskExecutionContext[Needs]):
        return ctx.config.rows

    repo = repository(rs.Asset.from_graph(lambda: sized(), name="outer"))
    for rows, name in enumerate(("sized", "outer/sized")):
        repo.materialize(config={name: {"rows": rows}})
        assert repo.load_node("outer") == rows


def test_a_resource_is_set_up_and_torn_down_once_in_each_process(form, repository):
    class Database(rs.Resource):
        journal: str
        _file: object = PrivateAttr(None)

        def setup(self):
            self._file = Path(self.journal).open("a", buffering=1)  # noqa: SIM115
            print("setup", os.getpid(), file=self._file)

        def teardown(self):
            print("teardown", os.getpid(), file=self._file)
            self._file.close()

    def use(db, plain):
        assert isinstance(db, Database) and not db._file.closed and plain.rows == 2
        return os.getpid()

    assets = [form.single(name=f"use{number}")(use) for number in range(4)]
    journal = Path("journal").absolute()
    resources = {"db": Database(journal=str(journal)), "plain": Needs(rows=2)}
    users = {os.getpid()}
    with repository(*assets, resources=resources) as repo:
        repo.validate()
        assert not journal.exists()
        for _ in range(2):
            repo.materialize()
            users.update(map(repo.load_node, repo.assets))
    expected = [f"{word} {pid}" for word in ("setup", "teardown") for pid in users]
    assert sorted(journal.read_text().splitlines()) == sorted(expected)


def test_secrets_never_reach_the_history(repository, tmp_path):
    class Service(rs.Resource):
        api_token: SecretStr
        url: str

    @rs.Asset
    def careless(ctx, service):
        print("using", service.api_token.get_secret_value())
        ctx.add_output_metadata({"url": service.url})
        yield rs.Materialization()
        raise ConnectionError(f"no answer from {service.url}")

    service = Service(api_token="hunter2-token", url="https://me:hunter2-pass@db.example/x")
    repo = repository(careless, resources={"service": service})
    repo.resolve(rs.Storage.embedded(tmp_path / "store"))
    result = repo.materialize(raise_on_error=False)
    assert result.failed_assets == [
        ("careless", "ConnectionError: no answer from https://me:***@db.example/x")
    ]
    assert repo.storage.get_run_logs(result.run_id)[0].stdout == "using ***\n"
    repo.storage.close()
    assert b"hunter2" not in (tmp_path / "store" / "history.sqlite").read_bytes()


class Files(rs.Resource):
    path: str = "a"
    _opened: str | None = PrivateAttr(None)
    _note: str = PrivateAttr("default")

    def setup(self):
        self._opened = self.path

    def teardown(self):
        self._opened = None


def test_a_resource_follows_its_fields_and_outlives_all_but_its_last_holder(repository):
    files = Files()
    files._note = "set before setup"
    reader = rs.Asset(lambda files: (files._opened, files._note), name="reader")
    repo = repository(reader, resources={"files": files})
    for path in ("a", "b"):
        with repository(reader, resources={"files": files}) as other:
            other.resolve()
            repo.materialize()
        assert (repo.load_node("reader"), files._opened) == ((path, "set before setup"), path)
        files.path = "b"


def test_an_async_setup_is_refused():
    class Client(rs.Resource):
        async def setup(self):
            pass

    with pytest.raises(exceptions.ConfigurationError, match="'client' has an async setup"):
        rs.CodeRepository([], resources={"client": Client()}).resolve()


def test_an_unknown_field_is_refused_even_outside_the_selection():
    class Limits(BaseModel):
        rows: int = 1

    @rs.Asset
    def limited(ctx: rs.AssetExecutionContext[Limits]):
        return ctx.config.rows

    repo = rs.CodeRepository([limited, rs.Asset(lambda: 1, name="other")])
    with pytest.raises(rs.exceptions.ConfigurationError, match="Did you mean 'rows'"):
        repo.materialize(["other"], config={"limited": {"row": 2}})
