"""Random views of a picture, as other cameras and other light would show it."""

import math

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def recolour(image: Bytes, random: np.random.Generator, strength: float = 1.0) -> Bytes:
    """Change saturation, white balance, gamma and contrast; sometimes drop the colour."""
    saturation = (
        0.0 if random.random() < 0.22 * strength else 1 + strength * random.uniform(-0.5, 0.5)
    )
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([[0.114, 0.587, 0.299]])
    levels = np.linspace(0, 1, 256)[:, None] ** (log_uniform(random, 0.55, 1.6) ** strength)
    levels = levels * log_uniform(random, 0.55, 1.35) ** strength
    if random.random() < 0.2 * strength:  # Hard sun: black shadows and clipped highlights.
        levels = (levels - random.uniform(0, 0.2)) * random.uniform(1.2, 2)
    levels = levels * random.normal(1, 0.06 * strength * (saturation > 0), 3)
    levels += strength * random.uniform(-0.03, 0.1)
    table = (levels.clip(0, 1) * 255).astype(np.uint8)[:, None]
    return cv2.LUT(cv2.transform(image, mixing), table)


def add_bonnet(image: Bytes, random: np.random.Generator) -> Bytes:
    """Paint the camera car's bonnet or dashboard along the bottom, and return where it is.

    It is a gently arched sheet of one colour that mirrors the street, with a few seams.
    """
    height, width = image.shape[:2]
    across = np.linspace(-0.5, 0.5, width) - random.uniform(-0.6, 0.6)
    edge = height * (random.uniform(0.68, 0.92) + random.uniform(0, 0.22) * across**2)
    top = max(int(edge.min()) - 3, 0)
    depth = (np.arange(top, height)[:, None] - edge).astype(np.float32)
    rows = edge.astype(np.float32) - depth * random.uniform(1.5, 4) - 0.2 * height
    columns = np.tile(np.arange(width, dtype=np.float32), (len(depth), 1))
    mirrored = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    mirrored = cv2.blur(mirrored, (int(random.integers(3, 25)), 3))
    paint = log_uniform(random, 8, 200) * np.exp(random.normal(0, 0.35 * random.random(), 3))
    gloss, shade = random.uniform(0.03, 0.7), np.ones_like(depth)
    sheet = cv2.transform(mirrored, np.c_[gloss * np.eye(3), (1 - gloss) * paint])
    for _ in range(random.integers(4)):
        start = random.uniform(0, 0.25) * height
        shade[(depth > start) & (depth < start + log_uniform(random, 2, 80))] *= random.random()
    sheet = cv2.blendLinear(sheet, np.zeros_like(sheet), shade, 1 - shade)
    weight = (depth / random.uniform(1, 5) + 0.5).clip(0, 1)
    image[top:] = cv2.blendLinear(sheet, image[top:], weight, 1 - weight)
    return np.pad(depth > 0, ((top, 0), (0, 0)))


def add_shade(image: Bytes, centre: tuple[int, int], random: np.random.Generator) -> Bytes:
    """Darken a patch, as a doorway, an arcade or a bridge does in a frame exposed for daylight."""
    reach = [round(len(image) * log_uniform(random, 0.06, 0.5)) for _ in centre]
    weight: Samples = np.zeros(image.shape[:2], np.float32)
    cv2.rectangle(
        weight, np.subtract(centre, reach).tolist(), np.add(centre, reach).tolist(), 1, -1
    )
    weight = cv2.blur(weight, (int(random.integers(1, 25)),) * 2)
    dark = cv2.convertScaleAbs(image, None, log_uniform(random, 0.12, 0.5), random.uniform(0, 25))
    return cv2.blendLinear(dark, image, weight, 1 - weight)


def degrade(image: Bytes, random: np.random.Generator) -> Bytes:
    """Sometimes add fog, glare, blur, night, noise or compression, in a camera's own order."""
    for chance, change in (
        (0.06, _fog),
        (0.08, _glare),
        (0.17, _defocus),
        (0.06, _shake),
        (0.1, _night),
        (0.1, _noise),
        (0.2, _compress),
    ):
        if random.random() < chance:
            image = change(image, random)
    return image


def _fog(image: Bytes, random: np.random.Generator) -> Bytes:
    """Thicker towards the top, where things are further away."""
    density = np.linspace(random.uniform(0.4, 0.8), random.uniform(0.1, 0.5), 4)[:, None]
    patchy = (density + random.normal(0, 0.04, (4, 4))).astype(np.float32)
    weight = cv2.resize(patchy, image.shape[1::-1])
    fog = np.full_like(image, random.integers(120, 230))
    return cv2.blendLinear(fog, image, weight, 1 - weight)


def _glare(image: Bytes, random: np.random.Generator) -> Bytes:
    rays = np.indices((16, 16)).T / 16 - random.random(2)
    glow = random.uniform(0.3, 0.9) * np.exp(-(rays**2).sum(2) / log_uniform(random, 0.02, 0.6))
    weight = cv2.resize(glow.astype(np.float32), image.shape[1::-1])
    return cv2.blendLinear(np.full_like(image, 255), image, weight, 1 - weight)


def _defocus(image: Bytes, random: np.random.Generator) -> Bytes:
    return cv2.GaussianBlur(image, (0, 0), log_uniform(random, 0.6, 2.6))


def _shake(image: Bytes, random: np.random.Generator) -> Bytes:
    return cv2.blur(image, (2 * int(random.integers(1, 6)) + 1, int(random.choice((1, 3)))))


def _night(image: Bytes, random: np.random.Generator) -> Bytes:
    """Few levels and much noise, lifted again as the detector lifts a dark frame."""
    levels = np.linspace(0, 1, 256)
    table = 255 * log_uniform(random, 0.12, 0.6) * levels ** random.uniform(1, 1.8)
    dark = _noise(cv2.LUT(image, table.astype(np.uint8)), random, 5)
    return cv2.LUT(dark, (255 * levels ** random.uniform(0.35, 0.65)).astype(np.uint8))


def _noise(image: Bytes, random: np.random.Generator, most: int = 16) -> Bytes:
    amplitude = int(random.integers(most // 5, most))
    noise = random.integers(2 * amplitude, size=image.shape, dtype=np.uint8)
    return cv2.addWeighted(image, 1, noise, 1, -amplitude)


def _compress(image: Bytes, random: np.random.Generator) -> Bytes:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(12, 60))]
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
