"""What a camera showed when the model was made. Each counted frame gets its status by comparison with this."""

from pydantic import BaseModel, ConfigDict


class Reference(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    size: tuple[int, int] | None
    """The width and height of its frames, if they all had the same."""
    views: list[str]
    """The edges of each view that it showed, as `inference.glance.packed` gives them. A moving camera has none."""
    dark_below: float
    """The least `Glance.light` that is ordinary for it."""
    blurred_below: float
    """The least `Glance.sharpness` that is ordinary for it."""
    is_judged: bool = True
    """False if its frames were too few to tell what is ordinary. Its views then only tell it from other cameras."""
