"""Things that steps share, such as a database client."""

from pydantic_settings import BaseSettings


class Resource(BaseSettings):
    """Fields are configuration and travel to workers. Keep live state in private attributes."""

    def setup(self) -> None:
        """Called once in each process that uses the resource."""

    def teardown(self) -> None:
        """Called once in each of those processes, when it is done with the resource."""
