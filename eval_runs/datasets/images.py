"""Reads images from a column of their own, which is how Hugging Face datasets store them."""

import base64

from amicus.messages.model import Image

_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


def images_in(value: object) -> list[Image]:
    """Returns the images in a cell of bytes, URLs or paths. Raises `ValueError` for anything else."""
    match value:
        case list():
            return [image for entry in value for image in images_in(entry)]
        case bytes(data) | {"bytes": bytes(data)}:
            kind = next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
            if kind is None:
                raise ValueError("field 'input_images': must be PNG, JPEG, GIF or WebP")
            return [Image.of(f"image/{kind}", base64.b64encode(data).decode())]
        case str(place) | {"path": str(place)} | {"url": str(place)}:
            return [Image(place)] if place.strip() else []
        case None:
            return []
    raise ValueError("field 'input_images': must hold an image's bytes, a data URL or a web address")


def holds_images(value: object) -> bool:
    """Whether a cell holds image data, and not only a path or a web address."""
    match value:
        case list():
            return any(map(holds_images, value))
        case bytes() | {"bytes": bytes()}:
            return True
    return isinstance(value, str) and value.startswith("data:image/")
