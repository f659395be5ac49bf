"""Builds each step's typed config, so that a bad override is refused before anything runs."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rivers.definitions.jobs import Config
from rivers.exceptions import ConfigurationError
from rivers.planning.step import Step
from rivers.spelling import suggest


class TypedText(str):
    """A value as typed in a command. What it means depends on its field."""

    def read_for(self, annotation: Any) -> object:
        text = str(self)
        if annotation is not str and (text[:1] in "[{(" or text in ("None", "null")):
            for read in (json.loads, ast.literal_eval):
                with suppress(ValueError, SyntaxError):
                    return read(text)
        return text


def _names(step: Step) -> list[str]:
    """What its overrides may be keyed by, the most particular last."""
    return [step.definition.name, *(output.name for output in step.outputs), step.key]


def check_config(steps: Mapping[str, Step], config: Config | None) -> None:
    if not config:
        return
    if not isinstance(config, Mapping) or not all(isinstance(v, Mapping) for v in config.values()):
        raise ConfigurationError("Give config as {asset: {field: value}}.")
    known = {name for step in steps.values() for name in _names(step)}
    takers = {name for step in steps.values() if step.config_model for name in _names(step)}
    for name in config:
        if name not in known:
            raise ConfigurationError(
                f"config names {name!r}, which is not defined. {suggest(str(name), known)}"
            )
        if name not in takers and not getattr(steps.get(name), "problem", None):
            inner = [key for key in takers if key.startswith(f"{name}/")]
            raise ConfigurationError(
                f"{name}: it takes no config. "
                + (
                    f"Give it to an inner step: {', '.join(sorted(inner))}."
                    if inner
                    else "Annotate its context, as in `ctx: rs.AssetExecutionContext[Model]`."
                )
            )
    for step in steps.values():
        if step.config_model:
            _keywords(step, config)  # It refuses an unknown field, even outside the selection.


def _keywords(step: Step, config: Config | None) -> dict[str, object]:
    model = step.config_model
    fields = {k: v for name in _names(step) for k, v in (config or {}).get(name, {}).items()}
    known = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias if isinstance(field.validation_alias, str) else name
        known[name] = known[alias] = alias, field.annotation
    keywords = {}
    for name, value in fields.items():
        if name not in known:
            raise ConfigurationError(
                f"{step.key}: its config, {model.__name__}, has no field {name!r}. "
                + suggest(str(name), model.model_fields)
            )
        alias, annotation = known[name]
        keywords[alias] = value.read_for(annotation) if isinstance(value, TypedText) else value
    return keywords


def build_config(step: Step, config: Config | None) -> Any:
    model = step.config_model
    if model is None:
        return None
    from pydantic import ValidationError

    try:
        return model(**_keywords(step, config))
    except ValidationError as error:
        # pydantic's own text repeats the input, which may be a secret.
        faults = (f"{'.'.join(map(str, e['loc'])) or 'config'}: {e['msg']}" for e in error.errors())
        raise ConfigurationError(
            f"{step.key}: its config is not valid ({'; '.join(faults)}). "
            f"Set it with config={{{step.key!r}: {{...}}}} or --config {step.key}.FIELD=VALUE."
        ) from None
