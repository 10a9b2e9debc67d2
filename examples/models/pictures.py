"""Pictures to calibrate and try image models with, as batches of one."""

from typing import Any

import numpy as np
from matplotlib import cbook
from PIL import Image, ImageDraw

WORDS = ["Platform 9", "Total: 42.50", "Open until six", "No entry", "Fresh bread", "Way out"]


def as_batch(picture: Any) -> Any:
    pixels = (np.asarray(picture.convert("RGB"), np.float32) / 255 - 0.45) / 0.225
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])


def photograph(seed: int, size: int = 224) -> Any:
    """A random part of the photograph that comes with Matplotlib."""
    whole = Image.open(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    left, top = map(int, np.random.default_rng(seed).integers(0, 200, 2))
    return as_batch(whole.crop((left, top, left + 300, top + 300)).resize((size, size)))


def sign(seed: int, size: int = 640) -> Any:
    """Lines of dark text on a light ground."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (size, size), tuple(map(int, random.integers(180, 256, 3))))
    for top in range(20, size - 60, 70):
        place, height = (int(random.integers(size // 2)), top), int(random.integers(16, 48))
        ImageDraw.Draw(picture).text(place, str(random.choice(WORDS)), "black", font_size=height)
    return as_batch(picture)
