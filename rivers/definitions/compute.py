"""Amounts: the share of a machine that a step reserves, and limits on how much runs at once."""

import re
from dataclasses import dataclass

from rivers.exceptions import ConfigurationError

_QUANTITY = re.compile(r"(\d+\.?\d*|\.\d+)\s*(m|[kKMGT]i?B?|B|)")


def parse_quantity(text: str | float) -> float | None:
    """The number in a quantity such as `500m`, `4Gi` or `10 GB`, or None if it is not one."""
    match = _QUANTITY.fullmatch(str(text).strip())
    if match is None:
        return None
    number, unit = float(match[1]), match[2].removesuffix("B")
    if unit == "m":
        return number / 1000
    power = "KMGT".index(unit[0].upper()) + 1 if unit else 0
    return number * float((1024 if "i" in unit else 1000) ** power)


@dataclass(frozen=True)
class Compute:
    cpu: str | float | None = None
    memory: str | int | None = None
    gpu: str | int | None = None

    def __post_init__(self) -> None:
        self.amounts()

    def amounts(self) -> dict[str, int]:
        """Thousandths of each unit: whole numbers add up and give back exactly."""
        amounts = {}
        for name, text in vars(self).items():
            if text is None:
                continue
            number = parse_quantity(text)
            if number is None:
                raise ConfigurationError(
                    f"Compute: {name}={text!r} is not a quantity. "
                    "Write it as in cpu='500m', memory='4Gi', gpu=1."
                )
            amounts[name] = round(number * 1000)
        return amounts


def check_limit(name: str, limit: object) -> None:
    if not isinstance(limit, int) or limit < 1:
        raise ConfigurationError(f"{name} is {limit!r}. Give a whole number, 1 or more.")
