"""The pictures of a person's report, as JPEG bytes by the name of their view."""

from typing import Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bidsclf.imaging.template import Template
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume
from bidsclf.reports.slices import coloured, enlarged, finished, outline, sample, tint

# From Okabe and Ito's palette for colour-blind readers.
_ORANGE, _SKY, _YELLOW, _BLUE = (230, 159, 0), (86, 180, 233), (240, 228, 66), (0, 114, 178)
_HEAT = np.array([(0, 0, 4), (87, 16, 110), (188, 55, 84), (249, 142, 9), (252, 255, 164)])


class Segmented(Protocol):
    @property
    def corrected(self) -> Volume: ...
    @property
    def brain_mask(self) -> Volume: ...
    @property
    def gm(self) -> Volume: ...
    @property
    def wm(self) -> Volume: ...
    @property
    def csf(self) -> Volume: ...
    @property
    def to_native(self) -> Warp: ...


def anatomy_figures(anatomy: Segmented, labels: Volume, template: Template) -> dict[str, bytes]:
    native = anatomy.to_native.linear
    t1w, mask = sample(anatomy.corrected, native), sample(anatomy.brain_mask, native)
    white = _bright_level(t1w, mask > 0.5)
    masked = enlarged(t1w / white).convert("RGB")
    tissues, regions = masked.copy(), masked.copy()
    outline(masked, mask, _ORANGE)
    for tissue, colour, opacity in ((anatomy.gm, _ORANGE, 0.5), (anatomy.wm, _SKY, 0.3), (anatomy.csf, _BLUE, 0.6)):
        tint(tissues, opacity * sample(tissue, native), colour)
    codes = sample(labels, native, nearest=True).astype(np.uint8)
    palette = np.random.default_rng(0).integers(40, 256, (256, 3))
    regions.paste(coloured(enlarged(codes, nearest=True), palette), mask=enlarged(0.55 * (codes > 0), nearest=True))
    warped = enlarged(sample(anatomy.corrected, anatomy.to_native) / white).convert("RGB")
    outline(warped, sample(template.wm), _ORANGE)
    outline(warped, sample(template.brain_mask), _SKY)
    views = {"mask": masked, "tissues": tissues, "registration": warped, "atlas": regions}
    return {view: finished(picture) for view, picture in views.items()}


def pet_figure(suvr: Volume, reference_mask: Volume, anatomy: Segmented) -> bytes:
    native = anatomy.to_native.linear
    values, brain = sample(suvr, native), sample(anatomy.brain_mask, native)
    top = _bright_level(values, brain > 0.5)
    stops = np.linspace(0, 255, len(_HEAT))
    palette = np.column_stack([np.interp(np.arange(256), stops, channel) for channel in _HEAT.T])
    picture = coloured(enlarged(values / top), palette)
    outline(picture, brain, (255, 255, 255))
    outline(picture, sample(anatomy.wm, native), _SKY)
    outline(picture, sample(reference_mask, native), _YELLOW)
    return finished(_with_colour_bar(picture, palette, top))


def _bright_level(values: np.ndarray, brain: np.ndarray) -> float:
    level = 1.1 * np.percentile(values[brain] if brain.any() else values, 99.5)
    return float(level) if level > 0 else 1.0


def _with_colour_bar(picture: Image.Image, palette: np.ndarray, top: float) -> Image.Image:
    framed = picture.crop((0, 0, picture.width, picture.height + 36))
    left, middle = picture.width // 2 - 128, picture.height + 18
    framed.paste(
        coloured(Image.fromarray(np.tile(np.arange(256, dtype=np.uint8), (14, 1))), palette), (left, middle - 7)
    )
    draw, font = ImageDraw.Draw(framed), ImageFont.load_default(16)
    draw.text((left - 8, middle), "SUVR 0", "white", font, anchor="rm")
    draw.text((left + 264, middle), f"{top:.1f}", "white", font, anchor="lm")
    return framed
