"""Stereo for all views at one resolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np
import torch

from backend.depth.canvas import BORDER, SOLID, blank, inside, paint
from backend.depth.consistency import carve_rows, count_agreement
from backend.depth.fill import fill
from backend.depth.flats import fit_flats
from backend.depth.maps import DepthMap
from backend.depth.patchmatch import MISMATCH, VARIANCE, Search, improve_strips
from backend.depth.polish import polish
from backend.depth.sources import Sources, Texels, describe_sources, pack_texels, typical_parallax
from backend.kernels import gpu
from backend.kernels.threads import each, spread
from backend.views.pictures import is_cut_out
from backend.views.view import View
from protocol.arrays import Bools, Floats

_MAX_MISMATCH = 0.45
_MIN_VARIANCE = 0.5
"""A plainer window matches at any depth."""
_LEAST_CONFIDENCE = 0.4
"""Of a pixel that is confirmed although it does not match."""
_MIN_COMPANY = 0.33
"""The share of the pixels around a trusted one that must have passed too."""


@dataclass(frozen=True)
class Plan:
    """Where one view looks for matches."""

    neighbours: tuple[int, ...]
    far: float
    """The smallest inverse depth."""
    near: float


@dataclass(frozen=True, eq=False)
class Sheet:
    """One view's canvases."""

    view: View
    picture_canvas: Floats
    surface_canvas: Floats

    @classmethod
    def of(cls, view: View) -> "Sheet":
        return cls(view, paint(view.rgba), blank(VARIANCE + 1, view.camera.width, view.camera.height))

    @cached_property
    def picture(self) -> Floats:
        return inside(self.picture_canvas, self.view.camera.width)

    @cached_property
    def surface(self) -> Floats:
        return inside(self.surface_canvas, self.view.camera.width)

    @cached_property
    def solid(self) -> Bools:
        return self.picture[SOLID] > 0


class Level:
    def __init__(self, views: list[View], plans: list[Plan], random: np.random.Generator, device: torch.device) -> None:
        self._device = device
        self.sheets, self.plans, self._random = each(Sheet.of, views), plans, random
        self.trusted = [np.zeros_like(sheet.solid) for sheet in self.sheets]
        self._texels = pack_texels([sheet.picture for sheet in self.sheets])
        self._starts = np.cumsum([0] + [sheet.solid.size for sheet in self.sheets])

    def sources(self, index: int, others: Sequence[int] = ()) -> Sources:
        """The view's neighbours, or those `others`."""
        others = list(others or self.plans[index].neighbours)
        cameras = [self.sheets[other].view.camera for other in others]
        return describe_sources(self.sheets[index].view.camera, cameras, self._starts[others].tolist())

    def start_from(self, coarser: list[DepthMap]) -> None:
        def enlarge(sheet: Sheet, old: DepthMap, plan: Plan) -> None:
            sheet.surface[:3] = old.planes_at(sheet.view.camera.width, sheet.view.camera.height)
            sheet.surface[0] = sheet.surface[0].clip(1.01 * plan.far, 0.99 * plan.near)

        each(enlarge, self.sheets, coarser, self.plans)

    def improve(self, guesses: int = 1) -> None:
        """One round of PatchMatch. Once `confirm` has run, planes also respect what other views trust."""
        on_gpu, there = self._device.type == "cuda", partial(gpu.copied, device=self._device)
        run, (images, pictures) = gpu.launch if on_gpu else spread, self._constants
        texels = Texels(images[0], images[1], there(self._texels.anchors))
        for index, (sheet, plan) in enumerate(zip(self.sheets, self.plans, strict=True)):
            camera, sources, seed = sheet.view.camera, self.sources(index), int(self._random.integers(2**31))
            search = Search(self._donors(), guesses, plan.far, plan.near, typical_parallax(sources), camera.focal, seed)
            strips = sheet.surface_canvas.shape[2] - 2 * BORDER if on_gpu else 1
            surface, *others = there((sheet.surface_canvas, sources, search))
            for parity in (0, 1):
                count = (camera.height + 1 - parity) // 2 * strips
                run(improve_strips, count, parity, strips, pictures[index], surface, texels, *others)
            if on_gpu:
                torch.from_numpy(sheet.surface_canvas).copy_(surface)

    @cached_property
    def _constants(self) -> tuple:
        """The texels that never change and the pictures, where PatchMatch runs."""
        return gpu.copied((self._texels[:2], tuple(sheet.picture_canvas for sheet in self.sheets)), self._device)

    def _donors(self) -> np.ndarray:
        """One far pixel in each direction, which carries a good plane quickly, then the four next door."""
        along, across = self._random.integers(1, 7, 4) * 2 + 1, self._random.choice([-1, 1], 4)
        far = [(along[0], across[0]), (across[1], along[1]), (-along[2], across[2]), (across[3], -along[3])]
        return np.array([*far, (-1, 0), (1, 0), (0, -1), (0, 1)], np.int32)

    def confirm(self) -> None:
        """Trusts the pixels that match well, at a depth that another view found too."""

        def check(sheet: Sheet, agreed: Bools) -> Bools:
            passed = agreed & (sheet.surface[MISMATCH] < _MAX_MISMATCH)
            company, room = (cv2.blur(mask.astype(np.float32), (7, 7)) for mask in (passed, sheet.solid))
            return passed & (company > _MIN_COMPANY * room) & (sheet.surface[VARIANCE] > _MIN_VARIANCE)

        self.trust(each(check, self.sheets, self._agreed()))

    def trust(self, masks: list[Bools]) -> None:
        self.trusted = masks
        self._texels.anchors[:] = self._inverse_depths() * np.concatenate([mask.ravel() for mask in masks])

    def _inverse_depths(self) -> Floats:
        return np.concatenate([sheet.surface[0].ravel() for sheet in self.sheets])

    def _agreed(self) -> list[Bools]:
        others, masks = self._inverse_depths(), []
        for index, sheet in enumerate(self.sheets):
            camera = sheet.view.camera
            counts = blank(1, camera.width, camera.height)
            spread(count_agreement, camera.height, sheet.surface_canvas, others, self.sources(index), counts)
            masks.append((inside(counts, camera.width)[0] > 0) & sheet.solid)
        return masks

    def complete(self) -> list[DepthMap]:
        """Fills all that is not trusted. Small gaps and enclosed flats are confirmed where the views then agree."""
        plausible = each(self._fill, range(len(self.sheets)), self._random.spawn(len(self.sheets)))

        def finish(sheet: Sheet, plan: Plan, trusted: Bools, gaps: Bools, agreed: Bools) -> DepthMap:
            likeness = cv2.blur((1 - sheet.surface[MISMATCH] / _MAX_MISMATCH) * trusted, (3, 3))
            confirmed = trusted | (gaps & agreed)
            confidence = (_LEAST_CONFIDENCE + (1 - _LEAST_CONFIDENCE) * likeness**2) * confirmed
            return DepthMap(sheet.view, sheet.surface[:3].copy(), confirmed, plan.neighbours, confidence)

        return each(finish, self.sheets, self.plans, self.trusted, plausible, self._agreed())

    def polish(self) -> None:
        def one(index: int, sheet: Sheet) -> None:
            polish(sheet.surface_canvas, sheet.picture_canvas, self.trusted[index], self._texels, self.sources(index))

        each(one, range(len(self.sheets)), self.sheets)
        self.trust(self.trusted)

    def _carve(self, index: int) -> None:
        sheet, plan, camera = self.sheets[index], self.plans[index], self.sheets[index].view.camera
        guessed = blank(1, camera.width, camera.height)
        inside(guessed, camera.width)[0] = sheet.solid & ~self.trusted[index]
        others = [other for other in range(len(self.sheets)) if other != index]
        sources = self.sources(index, others[:: len(others) // 20 + 1])
        depths = np.linspace(plan.near, plan.far, 400, dtype=np.float32)
        spread(carve_rows, camera.height, sheet.surface_canvas, guessed, self._texels, sources, depths)

    def _fill(self, index: int, random: np.random.Generator) -> Bools:
        sheet, plan, trusted = self.sheets[index], self.plans[index], self.trusted[index]
        planes = sheet.surface[:3]
        flat, enclosed = fit_flats(planes, trusted, sheet.picture, typical_parallax(self.sources(index)), random)
        if trusted.any():
            planes[:] = fill(planes, trusted | flat, sheet.picture, sheet.view.camera.focal)
        if is_cut_out(sheet.view):
            self._carve(index)
        planes[1:] *= (planes[0] > plan.far) & (planes[0] < plan.near)
        planes[0] = planes[0].clip(plan.far, plan.near)
        closed = cv2.morphologyEx((trusted | enclosed).view(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
        return closed > 0
