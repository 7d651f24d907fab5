import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfn_pipeline.io.encodings import raw
from mfn_pipeline.io.encodings.tone import to_levels
from raw_frames import labelled, likeness, samples_of, seen, unusual
from support import LAWN, PERSON, VAN, clean_message, difference

BELOW_THE_LAMP = np.s_[260:560]


def sensor(street, white=1023, gamma=2.2, black=0, lamp=0, registers=0):
    values = (street / 255) ** gamma * white + black
    rows, columns = np.ogrid[:576, :768]
    values[np.hypot(rows - 120, columns - 250) < lamp] = 65535
    if registers:
        noise = np.random.default_rng(0).integers(0, 65536, (2, registers, 768, 3))
        values[:registers], values[-registers:] = noise
    return values.clip(0, 65535).astype(np.uint16)


def as_message(values, encoding):
    return labelled(samples_of(values, encoding)[0].astype(np.uint16), encoding, width=768)


@pytest.mark.parametrize("encoding", ["mono16", "bayer_rggb16", "bgr16"])
@pytest.mark.parametrize("gamma", [1, 2.2])
@pytest.mark.parametrize(
    "fault",
    [
        {"registers": 2},
        {"registers": 16, "white": 4095},
        {"black": 256, "white": 300},
        {"black": 4096},
        {"lamp": 30},
        {"lamp": 120},
        {"black": 2000, "lamp": 50, "registers": 4},
    ],
    ids=str,
)
def test_the_street_keeps_its_contrast(street, encoding, gamma, fault):
    message = as_message(sensor(street, gamma=gamma, **fault), encoding)
    shown, truth = seen(message, message.data)[BELOW_THE_LAMP], street[BELOW_THE_LAMP]
    assert likeness(shown, truth) > 0.93
    assert shown[..., 1].std() > 0.65 * truth[..., 1].std()
    assert 50 < shown.mean() < 150


def test_people_are_replaced_at_the_sensors_own_levels(pipeline, street):
    message = as_message(sensor(street, black=2000, lamp=50, registers=2), "bayer_rggb16")
    data, provenance = clean_message(pipeline, message)
    before, after = (words.view("<u2").reshape(576, 768) for words in (message.data, data))
    assert provenance[PERSON].all() and provenance[VAN].all()
    assert after[PERSON].min() >= 1990 and after[PERSON].max() <= 3023
    assert np.array_equal(after[LAWN], before[LAWN])


def test_a_lit_part_of_a_dark_scene_is_not_clipped(street):
    values = sensor(street, white=100)
    values[:200, 560:] = sensor(street, white=60000)[:200, 560:]
    levels, _ = to_levels(values, 3)
    assert levels[:200, 560:].std() > 15 and levels[BELOW_THE_LAMP].std() > 15


@given(st.integers(0, 10**6), st.sampled_from([255, 1023, 65535]), st.sampled_from([0, 64, 30000]))
def test_levels_keep_the_order_of_samples_and_lead_back_to_them(street, seed, white, black):
    values = ((unusual(street, seed) / 255) ** 2.2 * white + black).clip(0, 65535).astype("u2")
    levels, restore = to_levels(values, 3)
    assert (np.diff(levels.ravel()[values.argsort(axis=None)].astype(int)) >= 0).all()
    table = restore(np.arange(256, dtype=np.uint8)).astype(int)
    inside = (levels > 0) & (levels < 255)
    assert (table[levels[inside] - 1] <= values[inside]).all()
    assert (values[inside] <= table[levels[inside] + 1]).all()


def test_the_curve_is_steady_from_frame_to_frame(clip):
    """Pixels are recovered from other frames as levels."""
    messages = [as_message(sensor(frame, black=256), "bgr16") for frame in clip[:2]]
    greys = [raw.view(m, m.data).from_bgr(np.arange(40, 220, dtype=np.uint8)) for m in messages]
    assert difference(*greys) < 8


def test_a_border_of_zeros_is_not_the_black_level(street):
    values = sensor(street, black=4096)
    values[:, :99] = 0
    assert to_levels(values, 3)[0][:, 99:].std() > 0.65 * street.std()
