"""The `gate:` section of a matrix."""

from pydantic import BaseModel, ConfigDict


class GateRules(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
