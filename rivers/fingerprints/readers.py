"""Libraries that reach files, servers or the clock where Python's audit hooks cannot see."""

import functools
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from rivers.fingerprints.fingerprint import Fingerprint
from rivers.pickling.bytecode import names_in

_IO = r"(read|scan|write|sink|open|from_csv|from_parquet)\w*"
_SQL = rf"sql|query|from_query|execute\w*|to_csv|to_parquet|{_IO}"
WATCHED = {
    "pandas": r"read_(parquet|feather|orc|hdf|excel|spss)",
    "pandas.DataFrame": r"to_(parquet|feather|orc|hdf)",
    "polars": rf"sql|{_IO}",
    "polars.SQLContext": r"execute\w*",
    "polars.DataFrame": _IO,
    "polars.LazyFrame": _IO,
    "pyarrow": r"memory_map|input_stream|output_stream",
    "pyarrow.parquet": _IO,
    "pyarrow.parquet.ParquetFile": "__init__",
    "pyarrow.parquet.ParquetDataset": "__init__",
    "pyarrow.parquet.ParquetWriter": "__init__",
    "pyarrow.csv": _IO,
    "pyarrow.json": _IO,
    "pyarrow.feather": _IO,
    "pyarrow.orc": _IO,
    "pyarrow.ipc": r"open_\w+|new_\w+",
    "pyarrow.dataset": r"dataset|parquet_dataset|write_dataset",
    "duckdb": rf"connect|{_SQL}",
    "duckdb.DuckDBPyConnection": _SQL,
    "duckdb.DuckDBPyRelation": r"(to|write)_(csv|parquet)",
}
"""By module or class: the functions whose arguments name the files that they use."""

_UNWATCHED = {
    "pyarrow": "OSFile|LocalFileSystem|S3FileSystem|GcsFileSystem|flight",
    "polars": "read_database_uri",
    "cv2": "imread|VideoCapture",
    "geopandas": r"read_\w+",
    "lxml": "parse|iterparse",
    "safetensors": "safe_open|load_file",
    "soundfile": "read|SoundFile",
    "xarray": r"(open|load)_\w+",
    **dict.fromkeys(
        ("deltalake", "fiona", "h5py", "netCDF4", "pyogrio", "rasterio", "tables"), ".*"
    ),
}
_SERVERS = {
    *("MySQLdb", "adbc_driver_postgresql", "connectorx", "cx_Oracle", "mariadb", "oracledb"),
    *("psycopg", "psycopg2", "pymssql", "pyodbc", "confluent_kafka", "grpc", "obstore", "pycurl"),
    *("pyspark", "distributed", "ray"),
}
_SERVER_URL = re.compile(r"(?i)(postgres(ql)?|mysql|mariadb|mssql|oracle)(\+\w+)?://")
_OTHER_PROCESSES = {
    "joblib": "Parallel",
    "multiprocessing": "Pool",
    "concurrent": "ProcessPoolExecutor",
}
_CLOCK = {"now", "today", "utcnow", "formatdate"}
_TIME = {"time", "time_ns", "localtime", "gmtime", "ctime", "asctime", "time.strftime"}
_SQL_CLOCK = re.compile(
    r"(?i)'now'|\b(now|today)\(\)|\scurrent_(date|time|timestamp)\b"
    r"|[\s(,=<>]((date|time|datetime|julianday|unixepoch)\(\)|strftime\('[^']*'\))"
)
_UNSEEN_ATTACH = re.compile(r"(?i)(^|;)\s*attach\s+(?!\s|(database\s+)?'[^'{%]+'\s)")
_SQL_READS = re.compile(r"(?i)\s*(select|from|with)\s")
_SQL_WRITES = re.compile(
    r"(?i)\b(insert|create|update|delete|drop|alter|replace|copy|merge|pragma|vacuum|commit)"
    r"|^(to_sql|to_table|write_database|executescript|append)$|\.sql$"
)
_DATE_MAKERS = {"Timestamp", "Period", "to_datetime", "datetime64", "date_range"}
_QUOTED = re.compile(r"'([^'\n]+)'")
_DRAWS = re.compile(r"rand|sample|shuffle|choice|permut|fit|rvs")
_NEVER_DRAW = (sys.stdlib_module_names | {"rivers"}) - {"random"}
_PLACES = {"cwd", "getcwd", "resolve", "absolute", "abspath", "realpath"}
_PATH = re.compile(r"[^\n\0]{0,1000}(\.[A-Za-z]\w{0,9}|[/\\][\w-]+)")


class Foresight(NamedTuple):
    """What a step's code shows about its contact with the world, before it runs."""

    unchecked: tuple[str, ...] = ()
    watch: tuple[str, ...] = ()
    """The entries of `WATCHED` that it may use."""
    held_readers: tuple[tuple[str, str], ...] = ()
    """Native readers that it holds directly, and so may call unwatched."""
    paths: tuple[str, ...] = ()
    may_draw: bool = False
    seeds_itself: bool = False
    uses_directory: bool = False
    reads_file_status: bool = False
    only_queries: bool = False
    """Its SQL is in sight, and none of it writes."""
    may_start_programs: bool = False
    libraries: tuple[str, ...] = ()
    globals: tuple[str, ...] = ()
    """The globals that it is known to read, if it may run queries."""


def foresee(fingerprint: Fingerprint) -> Foresight:
    facts = fingerprint.facts
    words: set[str] = set()
    attributes: set[str] = set()
    strings = [*facts.strings]
    for names in map(names_in, facts.bodies):
        words |= names.words
        attributes |= names.attributes
        strings += names.strings
    foresight = _foresee(
        frozenset(facts.libraries),
        frozenset(facts.callables),
        frozenset(words),
        frozenset(attributes),
        tuple(strings),
        tuple(facts.unchecked),
    )
    if not foresight.watch:
        return foresight
    return foresight._replace(globals=tuple({name: None for _, name in facts.bindings}))


@functools.lru_cache(maxsize=256)
def _foresee(
    named_libraries: frozenset[str],
    held: frozenset[tuple[str, str]],
    code_words: frozenset[str],
    attributes: frozenset[str],
    strings: tuple[str, ...],
    unhashed: tuple[str, ...],
) -> Foresight:
    libraries = {library.removeprefix("_") for library in named_libraries}
    words = {*code_words, *(name for _, name in held)}
    unchecked = [*unhashed, *_unseen(libraries, words, strings)]
    if (
        attributes & (_CLOCK | _TIME if "time" in libraries else _CLOCK)
        or any(library == "time" and name in (*_TIME, "strftime") for library, name in held)
        or any(map(_SQL_CLOCK.search, strings))
        or (words & _DATE_MAKERS and {"now", "today"}.intersection(strings))
    ):
        unchecked.append("it reads the clock")
    quoted = (part for text in strings for part in _QUOTED.findall(text))
    places = sorted({place for word in words for place in _places_of(word)})
    return Foresight(
        tuple(unchecked),
        # A step can call a writer on a frame that it is given, and never name the library.
        tuple(p for p in places if p.partition(".")[0] in libraries or p.endswith("Frame")),
        tuple(entry for entry in held if _is_watched(*entry)),
        tuple(dict.fromkeys(text for text in (*strings, *quoted) if _PATH.fullmatch(text))),
        bool(libraries - _NEVER_DRAW) or any(map(_DRAWS.search, attributes)),
        "random.seed" in attributes or ("numpy", "seed") in held,
        not words.isdisjoint(_PLACES),
        not attributes.isdisjoint(("st_mtime", "st_mtime_ns", "st_ctime", "st_size")),
        any(map(_SQL_READS.match, strings))
        and not any(map(_SQL_WRITES.search, (*strings, *words))),
        "subprocess" in libraries or "ctypes" in libraries or "system" in words,
        tuple(libraries),
    )


@functools.lru_cache(maxsize=8192)
def _places_of(word: str) -> tuple[str, ...]:
    """The entries of `WATCHED` that have a function, or are a class, of this name."""
    return tuple(
        place
        for place, pattern in WATCHED.items()
        if re.fullmatch(pattern, word) or (not place.islower() and place.endswith(f".{word}"))
    )


def _is_watched(library: str, name: str) -> bool:
    return any(p.startswith(library.removeprefix("_")) and p.islower() for p in _places_of(name))


def _unseen(libraries: set[str], words: set[str], strings: tuple[str, ...]) -> Iterator[str]:
    for library in sorted(libraries):
        if library in _SERVERS:
            yield f"it talks to a server through {library}"
        elif _OTHER_PROCESSES.get(library) in words:
            yield f"it hands work to other processes through {library}"
        elif library in _UNWATCHED and any(re.fullmatch(_UNWATCHED[library], w) for w in words):
            yield f"it reads through {library}, which does not show what it opens"
    if libraries & {"sqlite3", "sqlalchemy"} and any(map(_UNSEEN_ATTACH.search, strings)):
        yield "it attaches a SQLite file by a path that it builds"
    if any(map(_SERVER_URL.match, strings)):
        yield "it talks to a database server"
