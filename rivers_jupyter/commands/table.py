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
            _flag("--force", "run the selection even if it is up to date"),
            _flag("--dry-run", "only say what would run, and why"),
            _flag("--job", "run this job's assets", metavar="JOB"),
            _CONFIG,
            _flag("--executor", "parallel or in_process", metavar="E"),
            _flag("--workers", "the number of worker processes", metavar="N"),
            _flag("--background", "return at once, with a RunHandle"),
            _flag(
                "--no-raise",
                "give the result even if it failed",
                action="store_false",
                dest="raise_on_error",
            ),
        ),
        ("run", "run late_rate --force", "run group:reports --config model.depth=3"),
    ),
    "graph": Command(
        "Draw the assets in their present states",
        (_SELECTION, _flag("--save", "also write a .svg or a .dot file", metavar="FILE")),
        ("graph", "graph +late_rate --save pipeline.svg"),
    ),
    "status": Command("List what is fresh and what is not", (_SELECTION, _CONFIG), ("status",)),
    "why": Command("Say what has changed since an asset ran", (_NAME,), ("why late_rate",)),
    "show": Command(
        "Preview a result, with its metadata and output", (_NAME, _CONFIG), ("show flights",)
    ),
    "load": Command(
        "Give an asset's value",
        (_NAME, _flag("--stale", "accept a value that is out of date"), _CONFIG),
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
        (_NAME, _flag("--inputs", "only give its inputs, as a dict"), _CONFIG),
        ("debug model", "debug model --inputs"),
    ),
    "cancel": Command("Stop the runs in the background", (), ("cancel",)),
    "observe": Command("Observe external assets", (_SELECTION,), ("observe vendor_feed",)),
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
