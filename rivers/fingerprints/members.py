"""The parts of a class that say what it does, and the names that code goes by in reasons."""

import os
import re
from enum import EnumType
from typing import Any

from rivers.definitions.actions import AssetAction
from rivers.definitions.record import AssetDef, Declared
from rivers.definitions.settings import ASSET_SETTINGS
from rivers.pickling.origins import look_up
from rivers.pickling.reach import members_of

# Python adds these, some of them long after the class is made.
_INCIDENTAL = {
    f"__{name}__"
    for name in (
        *("module", "doc", "qualname", "firstlineno", "static_attributes", "annotations"),
        *("orig_bases", "parameters", "type_params", "abstractmethods", "signature"),
        *("class_vars", "protocol_attrs", "non_callable_proto_members"),
    )
}
_UNSTEADY_TEXT = re.compile(r"__main__\.| at 0x\w+")


def label_in(module: str, name: str) -> str:
    return name if module == "__main__" else f"{module}.{name}"


def label_of(code: Any) -> str | None:
    """The name of a class or a top-level function, if that name still leads to it."""
    name = code.__qualname__
    if ("." in name and not isinstance(code, type)) or look_up(code.__module__, name) is not code:
        return None
    return label_in(code.__module__, name)


def annotations_text(owner: Any) -> str:
    own = vars(owner).get("__annotations__") if isinstance(owner, type) else owner.__annotations__
    text = repr(own) if own else ""
    return _UNSTEADY_TEXT.sub("", text) if "__main__" in text or " at 0x" in text else text


def is_setting(cls: type, name: str, value: object) -> bool:
    """Tags, retries and the like change no result, unless the code reads them."""
    return issubclass(cls, Declared) and (
        isinstance(value, (AssetDef, AssetAction))
        or (name in ASSET_SETTINGS and not hasattr(value, "__get__"))
    )


def stable_members(cls: Any, *, with_settings: bool = False) -> dict[str, object]:
    members: dict[str, object] = {
        name: value
        for name, value in sorted(members_of(cls).items())
        if name not in _INCIDENTAL
        and not name.startswith(("__dataclass_", "__pydantic_"))
        and (with_settings or not is_setting(cls, name, value))
    }
    if isinstance(cls, EnumType):
        named: dict[str, Any] = dict(cls.__members__)
        members = {k: v for k, v in members.items() if not re.fullmatch(r"_[^_].*[^_]_", k)}
        members |= {name: member._value_ for name, member in named.items()}
        members["(order)"] = (*named,)
    elif "__pydantic_fields__" in vars(cls):
        members["(fields)"] = tuple(
            (
                name,
                f.annotation,
                f.default,
                f.default_factory,
                f.metadata,
                f.alias,
                f.validation_alias,
            )
            for name, f in cls.__pydantic_fields__.items()
        )
        if hasattr(cls, "settings_customise_sources"):
            members["(environment)"] = _settings_variables(cls)
        kinds = (getattr(cls.__pydantic_decorators__, kind) for kind in _DECORATOR_KINDS)
        members["(validators)"] = tuple((k, v.info) for kind in kinds for k, v in kind.items())
    elif "__dataclass_fields__" in vars(cls):
        fields = cls.__dataclass_fields__.values()
        members["(fields)"] = annotations_text(cls), *((f.name, dict(f.metadata)) for f in fields)
    elif not issubclass(cls, Declared) and (declared := annotations_text(cls)):
        members["(fields)"] = (declared,)
    return members


_DECORATOR_KINDS = (
    "field_validators",
    "model_validators",
    "field_serializers",
    "model_serializers",
    "computed_fields",
)


def _settings_variables(cls: Any) -> list[tuple[str, str]]:
    """pydantic-settings reads the whole environment, and uses the part that names its fields."""
    prefix, fields = cls.model_config.get("env_prefix", ""), cls.__pydantic_fields__
    aliases = (re.findall(r"\w+", str(field.validation_alias or "")) for field in fields.values())
    starts = [*(prefix + name for name in fields), *(alias for some in aliases for alias in some)]
    nested = cls.model_config.get("env_nested_delimiter") or "\0"
    folded = {start.lower() for start in starts}
    return sorted(
        entry
        for entry in os.environ.items()
        if entry[0].lower() in folded or entry[0].lower().partition(nested)[0] in folded
    )
