"""Debugging from a button. A widget has no stdin for pdb, so it gets the failing frame instead."""

import traceback
from typing import Any

from rivers.events import Printed
from rivers.fingerprints.secrets import blanked, secrets_in
from rivers.repository.rehearsal import Rehearsal
from rivers.spelling import clipped
from rivers.steps.capture import routed_streams
from rivers.steps.failures import error_text, failed
from rivers.steps.previews import preview
from rivers.steps.scope import Scope
from rivers_jupyter.notebook.debugging import users_part
from rivers_jupyter.render.inspector import Autopsy

_LONGEST, _MOST_ANSWERS = 4000, 8


class Examiner:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self.autopsy = Autopsy()
        self._globals: dict[str, Any] = getattr(rehearsal.verb, "__globals__", {})
        self._locals = dict(rehearsal.inputs)
        said: list[object] = []
        try:
            with routed_streams, Scope(rehearsal.key, said.append):
                rehearsal.call()
        except (Exception, SystemExit) as error:
            self.autopsy.failure = failed(rehearsal.key, error).failure
            for frame, _ in list(traceback.walk_tb(users_part(error.__traceback__)))[-1:]:
                self._globals, self._locals = frame.f_globals, dict(frame.f_locals)
        self._secrets = secrets_in([], self._locals)
        printed = "".join(event.text for event in said if isinstance(event, Printed))
        self.autopsy.printed = blanked(printed[-_LONGEST:], self._secrets)
        if failure := self.autopsy.failure:
            failure["error"] = blanked(failure["error"], self._secrets)
        self.autopsy.variables = {
            name: blanked(preview(value)["text"], self._secrets)
            for name, value in self._locals.items()
            if name != "cls"
        }

    def evaluate(self, expression: str) -> None:
        try:
            answer = repr(eval(expression, self._globals | self._locals))
        except (Exception, SystemExit) as error:
            answer = error_text(error)
        answers = [
            *self.autopsy.answers,
            (expression, clipped(blanked(answer, self._secrets), _LONGEST)),
        ]
        self.autopsy.answers = answers[-_MOST_ANSWERS:]
