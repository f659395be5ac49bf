"""Things that steps share, such as a database client."""

from typing import Any

from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

_SYSTEM_VARIABLES = {"path", "home", "user", "username", "hostname", "lang", "shell", "pwd"}
_SYSTEM_VARIABLES |= {"prefix", "name", "mail", "term", "temp", "tmp", "display", "editor"}


class Settings(BaseSettings):
    """A field named `path` is not filled from $PATH, unless it asks for that with an alias."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: Any,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        plain = {name for name, field in cls.model_fields.items() if not field.validation_alias}
        if clashing := plain & _SYSTEM_VARIABLES:
            variables = env_settings.env_vars.items()
            env_settings.env_vars = {name: v for name, v in variables if name not in clashing}
        return init_settings, env_settings, dotenv_settings, file_secret_settings


class Resource(Settings):
    """Fields are configuration and travel to workers. Keep live state in private attributes."""

    def setup(self) -> None:
        """Called once in each process that uses the resource."""

    def teardown(self) -> None:
        """Called once in each of those processes, when it is done with the resource."""
