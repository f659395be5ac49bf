"""Every command: its arguments, the workspace method that it calls, and its help."""

from typing import Any, NamedTuple


class Argument(NamedTuple):
    name: str
    help: str
    settings: dict[str, Any]


class Command(NamedTuple):
    summary: str
    arguments: tuple[Argument, ...]
    examples: tuple[str, ...]


def _flag(name: str, text: str, **settings: Any) -> Argument:
    return Argument(
        name, text, settings if "metavar" in settings else {"action": "store_true", **settings}
    )


def _words(metavar: str, count: str | int, text: str) -> Argument:
    return Argument("words", text, {"metavar": metavar, "nargs": count})


_SELECTION = _words(
    "SEL", "*", "NAME, +NAME (with upstream), NAME+, a glob, group:G, tag:T, kind:K"
)
_NAME = _words("NAME", 1, "an asset's name, or its class's")
_THINGS = _words("X", "+", "the name of a class, a list, a module or a CodeRepository")
_CONFIG = _flag("--config", "for this command only", metavar="ASSET.FIELD=VALUE", action="append")

_PARTITION = _flag("--partition", "a key, or several with commas", metavar="KEY")
_RANGE = (
    _flag("--from", "the first key", metavar="KEY", dest="first"),
    _flag("--to", "the last key", metavar="KEY", dest="last"),
)
_YES = _flag("--yes", "confirm an action that deletes")
_ENDING = (
    _flag("--background", "return at once"),
    _flag(
        "--no-raise",
        "give the result even if it failed",
        action="store_false",
        dest="raise_on_error",
    ),
)
_RUNNING = (
    _flag("--force", "run the selection even if it is up to date"),
    _flag("--dry-run", "only say what would run"),
    _CONFIG,
    _flag("--executor", "parallel, in_process, dask or dask://HOST:PORT", metavar="E"),
    _flag("--workers", "the number of worker processes", metavar="N"),
    *_ENDING,
)
COMMANDS = {
    "workbench": Command(
        "Open the live graph, to inspect and run assets. Plain %rivers does this",
        (_SELECTION,),
        ("workbench", "workbench group:reports"),
    ),
    "run": Command(
        "Bring assets up to date, with whatever upstream needs it",
        (
            _SELECTION,
            _flag("--job", "run this job's assets", metavar="JOB"),
            _PARTITION,
            *_RUNNING,
            _YES,
        ),
        ("run", "run late_rate --force", "run group:reports --config model.depth=3"),
    ),
    "backfill": Command(
        "Run the partitions that are missing, failed or stale",
        (_SELECTION, *_RANGE, *_RUNNING),
        ("backfill", "backfill flights+ --from 2013-01-01 --to 2013-01-31"),
    ),
    "action": Command(
        "Run a verb of some assets, such as optimize or delete",
        (
            _words("VERB [SEL]", "+", "with no SEL, all that have it"),
            _PARTITION,
            *_RANGE,
            _YES,
            _CONFIG,
            *_ENDING,
        ),
        ("action optimize", "action delete flights --partition 2013-01-01 --yes"),
    ),
    "graph": Command(
        "Draw the assets in their present states",
        (_SELECTION, _flag("--save", "also write a .svg or a .dot file", metavar="FILE")),
        ("graph", "graph +late_rate --save pipeline.svg"),
    ),
    "status": Command(
        "List what is fresh and what is not", (_SELECTION, _PARTITION, _CONFIG), ("status",)
    ),
    "why": Command(
        "Say what has changed since an asset ran", (_NAME, _PARTITION), ("why late_rate",)
    ),
    "show": Command(
        "Preview a result, with its metadata and output",
        (_NAME, _PARTITION, _CONFIG),
        ("show flights",),
    ),
    "load": Command(
        "Give an asset's value",
        (_NAME, _flag("--stale", "accept a value that is out of date"), _PARTITION, _CONFIG),
        ("load flights",),
    ),
    "logs": Command(
        "Print all that an asset, or the last run, printed",
        (_words("NAME", "?", _NAME.help),),
        ("logs", "logs model"),
    ),
    "runs": Command(
        "List recent runs, or draw one",
        (_words("ID", "?", "the start of a run's id"),),
        ("runs", "runs 3fa9"),
    ),
    "debug": Command(
        "Run a step in the kernel, and open the debugger where it fails",
        (_NAME, _flag("--inputs", "only give its inputs, as a dict"), _PARTITION, _CONFIG),
        ("debug model", "debug model --inputs"),
    ),
    "export": Command(
        "Write the pipeline as a Python module",
        (_words("MODULE", 1, "a path that ends in .py"), _flag("--force", "overwrite it")),
        ("export pipeline.py",),
    ),
    "daemon": Command(
        "Run schedules, sensors and conditions",
        (
            _words("VERB", "*", "start, stop or status, or else on or off with names"),
            _flag("--interval", "between checks of conditions", metavar="TIME"),
        ),
        ("daemon start", "daemon on nightly_schedule", "daemon off conditions"),
    ),
    "cancel": Command("Stop the runs in the background", (), ("cancel",)),
    "observe": Command(
        "Observe external assets", (_SELECTION, _PARTITION), ("observe vendor_feed",)
    ),
    "register": Command("Add what is imported, or kept in lists", (_THINGS,), ("register TABLES",)),
    "unregister": Command(
        "Take definitions out of the pipeline", (_THINGS,), ("unregister Draft",)
    ),
    "config": Command(
        "Show or change the settings",
        (_words("KEY=VALUE", "*", "run it with none to see the keys"),),
        ("config", "config workers=4", "config resources=RESOURCES pool_limits=db:2,api:4"),
    ),
    "clean": Command(
        "Free superseded values",
        (_flag("--all", "current values too", dest="everything"), _flag("--yes", "confirm --all")),
        ("clean", "clean --all --yes"),
    ),
    "help": Command(
        "Show usage, with examples", (_words("COMMAND", "?", "a command"),), ("help run",)
    ),
}
