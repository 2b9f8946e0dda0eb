"""What the typed records share. A record's attributes are the keys that result files have."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

# mypy checks the keywords of dataclasses.replace, but not those of its twin for records.
if TYPE_CHECKING:
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["Amount", "Count", "Positive", "replace"]

# These limits are checked when a file is read. The upper one keeps out infinity.
Positive = Annotated[float, Meta(gt=0, le=1e300)]
Amount = Annotated[float, Meta(ge=0, le=1e300)]
Count = Annotated[int, Meta(ge=0)]
