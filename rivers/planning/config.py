"""Builds each step's typed config, so that a bad override is refused before anything runs."""

from collections.abc import Iterable, Mapping
from typing import Any

from rivers.definitions.jobs import Config
from rivers.exceptions import ConfigurationError
from rivers.planning.graph import Graph
from rivers.planning.step import Step
from rivers.spelling import suggest


def _names(step: Step) -> list[str]:
    """What its overrides may be keyed by, the most particular last."""
    return [step.definition.name, *(output.name for output in step.outputs), step.key]


def build_configs(graph: Graph, steps: Iterable[Step], config: Config | None) -> dict[str, Any]:
    config = config or {}
    if config:
        _check_names(graph, config)
    built = {}
    for step in steps:
        if step.config_model is not None:
            fields = {k: v for name in _names(step) for k, v in config.get(name, {}).items()}
            built[step.key] = _build(step, fields)
    return built


def _check_names(graph: Graph, config: Config) -> None:
    if not isinstance(config, Mapping) or not all(isinstance(v, Mapping) for v in config.values()):
        raise ConfigurationError("Give config as {asset: {field: value}}.")
    known = {name for step in graph.steps.values() for name in _names(step)}
    takers = {name for step in graph.steps.values() if step.config_model for name in _names(step)}
    for name in config:
        if name not in known:
            raise ConfigurationError(
                f"config names {name!r}, which is not defined. {suggest(str(name), known)}"
            )
        if name not in takers and not getattr(graph.steps.get(name), "problem", None):
            inner = [key for key in takers if key.startswith(f"{name}/")]
            raise ConfigurationError(
                f"{name}: it takes no config. "
                + (
                    f"Give it to an inner step: {', '.join(sorted(inner))}."
                    if inner
                    else "Annotate its context, as in `ctx: rs.AssetExecutionContext[Model]`."
                )
            )


def _build(step: Step, fields: Mapping[str, Any]) -> Any:
    from pydantic import ValidationError

    model = step.config_model
    keywords = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias if isinstance(field.validation_alias, str) else name
        keywords[name] = keywords[alias] = alias
    for name in fields:
        if name not in keywords:
            raise ConfigurationError(
                f"{step.key}: its config, {model.__name__}, has no field {name!r}. "
                + suggest(str(name), model.model_fields)
            )
    try:
        return model(**{keywords[name]: value for name, value in fields.items()})
    except ValidationError as error:
        # pydantic's own text repeats the input, which may be a secret.
        faults = (f"{'.'.join(map(str, e['loc'])) or 'config'}: {e['msg']}" for e in error.errors())
        raise ConfigurationError(
            f"{step.key}: its config is not valid ({'; '.join(faults)}). "
            f"Set it with config={{{step.key!r}: {{...}}}} or --config {step.key}.FIELD=VALUE."
        ) from None
