"""A hyperbolic tangent of arithmetic alone: loops over it vectorise, unlike those over the C library one."""

from ...core.compiled import kernel


@kernel(fastmath={"contract"}, forceinline=True)
def tanh(x: float) -> float:
    """Within 1e-14: Lambert's continued fraction for tanh(x / 8), then the double-angle rule three times."""
    x = 20.0 if x > 20.0 else x
    x = -20.0 if x < -20.0 else x
    y = 0.125 * x
    square = y * y
    top = y * (10395.0 + square * (1260.0 + square * 21.0))
    bottom = 10395.0 + square * (4725.0 + square * (210.0 + square))
    top, bottom = 2.0 * top * bottom, top * top + bottom * bottom
    top, bottom = 2.0 * top * bottom, top * top + bottom * bottom
    return 2.0 * top * bottom / (top * top + bottom * bottom)
