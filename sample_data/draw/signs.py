"""Shop signs with straight and curved words, in `textlist` format."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sample_data.draw.canvas import (
    Canvas,
    ellipse,
    mix,
    noise,
    normals,
    rectangle,
    rgb,
    ribbon,
    save,
)

SIZES = ((640, 480), (720, 450), (560, 560), (640, 426))
WALLS = ("#a8573f", "#d9cdb8", "#6f8590", "#c79a62", "#8c8f78")
BOARDS = (
    ("#143c4a", "#f6e3b4"),
    ("#7a1f2b", "#fff1d6"),
    ("#f4ead2", "#263859"),
    ("#1f4d36", "#f5d76e"),
)
PLACES = ("HARBOUR", "SEASIDE", "LANTERN", "COMPASS", "ISLAND", "SUNRISE", "MARINA")
TRADES = ("BAKERY", "COFFEE", "BOOKS", "MARKET", "GALLERY", "DINER", "CYCLES", "TAVERN")
NOTICES = ("OPEN", "FERRY", "TICKETS", "FRESH", "EXIT", "ROOMS", "PIER", "MAPS", "SALE")
ANTICLOCKWISE_IMAGE, WINDING_IMAGE = 3, 5
ILLEGIBLE = "###"


@dataclass(frozen=True)
class Word:
    text: str
    path: np.ndarray  # (N, 2) the centre line, in reading order
    height: float
    vertices: int  # along each long side of the outline

    def outline(self) -> np.ndarray:
        band = ribbon(self.path, 0.62 * self.height)
        side = np.linspace(0, len(self.path) - 1, self.vertices).round().astype(int)
        return band[np.append(side, side + len(self.path))]


def arc(centre: np.ndarray, radius: float, start: float, end: float) -> np.ndarray:
    """Angles are in degrees, clockwise from straight up."""
    turn = np.radians(np.linspace(start, end, 240))
    return centre + radius * np.column_stack([np.sin(turn), -np.cos(turn)])


def wave(
    centre: np.ndarray, length: float, tilt: float, swing: float = 0, bends: int = 0
) -> np.ndarray:
    along = np.linspace(-0.5, 0.5, 240)
    flat = np.column_stack([along * length, swing * np.sin(np.pi * bends * (along + 0.5))])
    return centre + flat @ [[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]]


def lettering(text: str) -> np.ndarray:
    """(h, w) ink from 0 to 1, cut close to the letters."""
    sheet = Image.new("L", (70 * len(text), 110))
    font = ImageFont.load_default(64)
    ImageDraw.Draw(sheet).text((8, 8), text, fill=255, font=font, stroke_width=1.6)
    return np.asarray(sheet.crop(sheet.getbbox()), np.float32) / 255


def paint_word(canvas: Canvas, word: Word, colour: str) -> None:
    """Bend the lettering along the path: each pixel looks up its nearest point on it."""
    x1, y1 = np.clip(word.path.min(0) - word.height, 0, canvas.size).astype(int)
    x2, y2 = np.clip(word.path.max(0) + word.height, 0, canvas.size).astype(int)
    pixels = np.dstack(np.meshgrid(np.arange(x1, x2), np.arange(y1, y2))) + 0.5
    nearest = ((word.path**2).sum(1) - 2 * pixels @ word.path.T).argmin(2)
    offset, down = pixels - word.path[nearest], normals(word.path)[nearest]
    lengths = np.append(0, np.hypot(*np.diff(word.path, axis=0).T).cumsum())
    along = lengths[nearest] + offset[..., 0] * down[..., 1] - offset[..., 1] * down[..., 0]
    across = (offset * down).sum(2) + word.height / 2
    size = int(lengths[-1]) - 4, int(word.height)
    ink = lettering("small print" if word.text == ILLEGIBLE else word.text)
    ink = cv2.resize(ink, size, interpolation=cv2.INTER_AREA)
    ink = cv2.remap(ink, np.float32(along - 2.5), np.float32(across - 0.5), cv2.INTER_LINEAR)
    if word.text == ILLEGIBLE:
        ink = cv2.GaussianBlur(ink, (0, 0), 1.5)
    canvas.pixels[y1:y2, x1:x2] = mix(canvas.pixels[y1:y2, x1:x2], rgb(colour), ink)


def paint_wall(canvas: Canvas, rng: np.random.Generator) -> None:
    colour, course = rgb(rng.choice(WALLS)), int(rng.integers(22, 34))
    y, x = np.mgrid[: canvas.size[1], : canvas.size[0]]
    x += y // course % 2 * 3 * course // 2
    tone = rng.uniform(0.86, 1.08, (40, 40))[y // course, x // (3 * course)]
    bricks = colour * (tone + 0.06 * noise(rng, canvas.size, (40, 40)))[..., None]
    mortar = (y % course < 2) | (x % (3 * course) < 2)
    daylight = 1 + 0.12 * noise(rng, canvas.size, (600, 600))[..., None]
    canvas.pixels[:] = mix(bricks, rgb("#d8d2c4"), 0.6 * mortar) * daylight


def paint_board(canvas: Canvas, outline: np.ndarray, colour: str) -> None:
    canvas.fill(outline + np.array([4, 6]), rgb("#000000"), opacity=0.3)
    canvas.fill(outline, rgb(colour), shading=0.12)


def roundel(
    canvas: Canvas, rng: np.random.Generator, centre: np.ndarray, radius: float
) -> Iterator[Word]:
    board, ink = BOARDS[rng.integers(len(BOARDS))]
    paint_board(canvas, ellipse(*centre, radius, radius), board)
    for share, colour in ((0.96, ink), (0.94, board), (0.52, ink), (0.5, board)):
        canvas.fill(ellipse(*centre, share * radius, share * radius), rgb(colour))
    turn, spread = rng.uniform(-18, 18), rng.uniform(55, 80)
    top = arc(centre, 0.73 * radius, turn - spread, turn + spread)
    bottom = arc(centre, 0.73 * radius, turn + 232, turn + 128)
    middle = wave(centre, 0.7 * radius, np.radians(turn))
    for word in (
        Word(rng.choice(PLACES), top, 0.23 * radius, 7),
        Word(rng.choice(TRADES), bottom, 0.21 * radius, 6),
        Word(str(rng.integers(1890, 1999)), middle, 0.24 * radius, 2),
    ):
        paint_word(canvas, word, ink)
        yield word


def banner(canvas: Canvas, rng: np.random.Generator, word: Word) -> Word:
    board, ink = BOARDS[rng.integers(len(BOARDS))]
    ends = word.path[[0, -1]] - word.path[[1, -2]]
    first, last = word.path[[0, -1]] + 0.5 * word.height * ends / np.hypot(*ends.T)[:, None]
    paint_board(canvas, ribbon(np.vstack([first, word.path, last]), 0.95 * word.height), board)
    paint_word(canvas, word, ink)
    return word


def draw_signs(number: int) -> tuple[Canvas, list[Word]]:
    rng = np.random.default_rng([1, number])
    canvas = Canvas(*SIZES[number % len(SIZES)])
    width, height = canvas.size
    paint_wall(canvas, rng)
    canvas.fill(rectangle(0, 0.95 * height, width, height), rgb("#3a3d42"), opacity=0.8)

    def spot(x: float, y: float) -> np.ndarray:
        return np.array([1 - x if number % 2 else x, y]) * canvas.size + rng.uniform(-8, 8, 2)

    words = list(roundel(canvas, rng, spot(0.3, 0.35), min(0.25 * width, 0.3 * height)))
    for y in (0.16, 0.38):
        text, size = rng.choice(NOTICES), rng.uniform(17, 27)
        path = wave(spot(0.79, y), 0.8 * size * len(text), rng.uniform(-0.3, 0.3))
        words.append(banner(canvas, rng, Word(text, path, size, 2)))
    if number % 3 != 1:
        words.append(banner(canvas, rng, Word(ILLEGIBLE, wave(spot(0.8, 0.55), 64, 0), 9, 2)))
    if number == WINDING_IMAGE:
        long = Word("ROLLERCOASTER", wave(spot(0.5, 0.79), 0.72 * width, 0, 38, 3), 24, 14)
    else:
        path = wave(spot(0.5, 0.8), 0.5 * width, rng.uniform(-0.06, 0.06), rng.uniform(-24, 24), 1)
        long = Word(rng.choice(["WELCOME", "FESTIVAL", "PROMENADE", "SOUVENIRS"]), path, 34, 5)
    return canvas, [*words, banner(canvas, rng, long)]


def write(folder: Path) -> None:
    for number in range(12):
        canvas, words = draw_signs(number)
        polygons = [word.outline() for word in words]
        if number == ANTICLOCKWISE_IMAGE:
            polygons[0] = np.roll(polygons[0][::-1], 1, axis=0)
        # The format counts whole pixels, so the point at x = 10.5 is written 10.
        lines = [
            ";".join(map(str, [n, *np.floor(outline).astype(int).ravel(), word.text])) + "\n"
            for n, (word, outline) in enumerate(zip(words, polygons, strict=True))
        ]
        path = folder / "images" / f"sign_{number:02}.jpg"
        save(canvas.image(), path, quality=80)
        path.with_suffix(".txt").write_text("".join(lines))
