"""Numbers as a reader should see them."""


def percent(probability: float) -> str:
    """Never 0% or 100%: no model knows that much."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"
