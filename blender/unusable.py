"""How the worker refuses a file."""


class Unusable(Exception):
    """The file is at fault. The message continues a sentence that starts with its name."""

    def __init__(self, reason: str, over_limit: bool = False) -> None:
        super().__init__(reason)
        self.over_limit = over_limit


def check_pixels(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        remedy = "Shrink it, or raise max_texture_pixels."
        raise Unusable(f"has a texture of {width}×{height} pixels. {remedy}", over_limit=True)
