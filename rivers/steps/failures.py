"""An exception as data: short enough to show, and whole enough to raise again elsewhere."""

import linecache
import pickle
import re
import traceback
from typing import Any

from rivers.definitions.assets import Asset
from rivers.definitions.retries import FailureReason
from rivers.events import Failure, Frame
from rivers.exceptions import ExecutionError, RiversError
from rivers.fingerprints.secrets import without_secret_literals
from rivers.pickling.data import dump_bytes
from rivers.pickling.origins import is_installed
from rivers.pickling.sources import place_of
from rivers.steps.messages import Outcome

_MOST_FRAMES, _LONGEST_MESSAGE, _LONGEST_CHAIN = 3, 4000, 20

_REASONS = {
    "MemoryError": FailureReason.OUT_OF_MEMORY,
    "TimeoutError": FailureReason.TIMEOUT,
    "TimeoutExpired": FailureReason.TIMEOUT,
    "CancelledError": FailureReason.CANCELLED,
}
_HINTS = {
    r"'(Single|Multi|Graph|External)Asset'": (
        "That name is an asset's definition. To get its value, add a parameter of that name."
    ),
    r"^NameError: name '[a-z]\w*' is not": "If that is an asset, add a parameter of that name.",
    "in that same thread|different (event )?loop": (
        "Background and async steps have a thread of their own. Open the connection in the step."
    ),
}

PackedError = list[tuple[bytes | None, str, dict[str, Any] | None, bool]]


def error_text(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE // 2]} … {message[-_LONGEST_MESSAGE // 2 :]}"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def error_message(error: BaseException) -> str:
    """Our own messages are whole without the name of their type."""
    return str(error) if isinstance(error, RiversError) else error_text(error)


def failed(step: str, error: BaseException, reason: FailureReason | None = None) -> Outcome:
    lineage = (_REASONS.get(kind.__name__) for kind in type(error).__mro__)
    reason = reason or next(filter(None, lineage), FailureReason.ERROR)
    failure = Failure(error=error_text(error), reason=reason.value, frames=user_frames(error))
    cause = error.__cause__
    if cause and user_frames(cause):
        failure["cause"] = error_text(cause)
    for sign, hint in _HINTS.items():
        if re.search(sign, failure["error"]):
            failure["hint"] = hint
    owner = error.obj if isinstance(error, AttributeError) else None
    if isinstance(owner, type) and issubclass(owner, Asset):
        failure["hint"] = "If you meant the asset's value, add a parameter with the asset's name."
    return Outcome(step, failure=failure, error=error)


def user_frames(error: BaseException) -> list[Frame]:
    """The first frame that the user wrote, and the last few."""
    own = [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if line
        and not is_installed(frame.f_code.co_filename)
        and linecache.getline(frame.f_code.co_filename, line)
    ]
    del own[1 : 1 - _MOST_FRAMES]
    frames: list[Frame] = []
    for code, line in own:
        first = max(line - 2, code.co_firstlineno) if len(frames) == len(own) - 1 else line
        numbers = range(first, line + 1)
        source = [(n, _source_line(code.co_filename, n)) for n in numbers]
        place = place_of(code.co_filename)
        frames.append(Frame(place=place, line=line, function=code.co_qualname, source=source))
    return frames


def _source_line(filename: str, number: int) -> str:
    return without_secret_literals(linecache.getline(filename, number).rstrip())[:200]


def pack_error(error: BaseException | None) -> PackedError:
    """The exception and its causes, each on its own, since any of them may not pickle."""
    from tblib import Traceback

    chain: PackedError = []
    while error is not None and len(chain) < _LONGEST_CHAIN:
        try:
            pickled = dump_bytes(error)
        except Exception:
            pickled = None
        frames = error.__traceback__
        while (
            frames
            and frames.tb_next
            and frames.tb_frame.f_globals.get("__package__") == __package__
        ):
            frames = frames.tb_next
        trace = Traceback(frames).as_dict() if frames and _is_shallow(frames) else None
        chain.append((pickled, error_text(error), trace, error.__cause__ is not None))
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return chain


def _is_shallow(frames: Any) -> bool:
    """tblib and pickle both recurse over frames, so a runaway recursion's must stay behind."""
    return sum(1 for _ in traceback.walk_tb(frames)) < 200


def unpack_error(chain: PackedError) -> BaseException | None:
    from tblib import Traceback

    earlier: BaseException | None = None
    for pickled, text, trace, is_direct in reversed(chain):
        try:
            error: BaseException = pickle.loads(pickled or b"")
        except Exception:
            error = ExecutionError(text)
        if trace:
            error.__traceback__ = Traceback.from_dict(trace).as_traceback()
        setattr(error, "__cause__" if is_direct else "__context__", earlier)
        earlier = error
    return earlier
