"""Random views of a picture, as other cameras and other light would show it."""

import math

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def recolour(image: Bytes, random: np.random.Generator, strength: float = 1.0) -> Bytes:
    """Change saturation, white balance, gamma and contrast; sometimes drop the colour."""
    saturation = (
        0.0 if random.random() < 0.12 * strength else 1 + strength * random.uniform(-0.5, 0.5)
    )
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([[0.114, 0.587, 0.299]])
    levels = np.linspace(0, 1, 256)[:, None] ** (log_uniform(random, 0.55, 1.6) ** strength)
    levels = levels * log_uniform(random, 0.55, 1.35) ** strength
    levels = levels * random.normal(1, 0.06 * strength * (saturation > 0), 3)
    levels += strength * random.uniform(-0.03, 0.1)
    table = (levels.clip(0, 1) * 255).astype(np.uint8)[:, None]
    return cv2.LUT(cv2.transform(image, mixing), table)


def degrade(image: Bytes, random: np.random.Generator) -> Bytes:
    """Sometimes blur, add sensor noise, or compress."""
    if random.random() < 0.2:
        image = cv2.GaussianBlur(
            image, (0, 0), random.uniform(0.5, 1.6), sigmaY=random.uniform(0.4, 1.2)
        )
    if random.random() < 0.15:
        amplitude = int(random.integers(3, 16))
        noise = random.integers(2 * amplitude, size=image.shape, dtype=np.uint8)
        image = cv2.addWeighted(image, 1, noise, 1, -amplitude)
    if random.random() < 0.2:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 70))]
        image = np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
    return image
