"""The image loss and its gradient in two passes over the rows, where torch on a CPU needs dozens over the image."""

import numpy as np

from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import WIDTH, Lanes, floats, lane_numbers, load, magnitude, store, total
from backend.kernels.threads import spread
from protocol.arrays import Floats

SSIM_SHARE = 0.2
C1, C2 = 0.01**2, 0.03**2
_RADIUS = 5
_BELL = np.exp(-(np.arange(-_RADIUS, _RADIUS + 1) ** 2) / (2 * 1.5**2))
WINDOW = (_BELL / _BELL.sum()).astype(np.float32)


def loss_and_gradient(image: Floats, target: Floats) -> tuple[float, Floats]:
    channels, height, width = image.shape
    # The channels stand one above the other, in whole lanes, with rows of zeros around each.
    rows, columns = channels * (height + _RADIUS) + _RADIUS, -(-width // WIDTH) * WIDTH
    pair, slopes = np.zeros((2, rows, columns), np.float32), np.zeros((3, rows, columns), np.float32)
    gradient, losses = np.empty((channels, height, columns), np.float32), np.empty(channels * height, np.float32)
    pair[:, _RADIUS:].reshape(2, channels, -1, columns)[:, :, :height, :width] = image, target
    spread(_compare, len(losses), pair, height, width, slopes, losses)
    spread(_differentiate, len(losses), pair, height, slopes, 1 / image.size, gradient)
    return float(losses.sum(dtype=np.float64)) / image.size, gradient[:, :, :width]


@inlined
def _start(row: int, height: int, columns: int) -> int:
    return (row + (row // height + 1) * _RADIUS) * columns


@inlined
def _blurred(array: Floats, centre: int, stride: int) -> Lanes:
    result = load(array, centre) * WINDOW[_RADIUS]
    for tap in range(1, _RADIUS + 1):
        result += (load(array, centre - tap * stride) + load(array, centre + tap * stride)) * WINDOW[_RADIUS + tap]
    return result


@kernel
def _compare(first: int, last: int, pair: Floats, height: int, width: int, slopes: Floats, losses: Floats) -> None:
    """Each row's loss, and SSIM's slope along the local mean, mean square and mean product."""
    layer, columns = pair[0].size, pair.shape[2]
    span = columns + 2 * WIDTH
    line = np.zeros(4 * span, np.float32)
    for row in range(first, last):
        start, loss = _start(row, height, columns), floats(0.0)
        for x in range(0, columns, WIDTH):
            a = b = squares = product = floats(0.0)
            for tap in range(2 * _RADIUS + 1):
                at = start + (tap - _RADIUS) * columns + x
                ours, theirs = load(pair, at), load(pair, layer + at)
                weighted_ours, weighted_theirs = ours * WINDOW[tap], theirs * WINDOW[tap]
                a, b, product = a + weighted_ours, b + weighted_theirs, product + weighted_ours * theirs
                squares += weighted_ours * ours + weighted_theirs * theirs
            for index, moment in enumerate((a, b, squares, product)):
                store(line, index * span + WIDTH + x, moment)
        for x in range(0, columns, WIDTH):
            at, real = start + x, floats(lane_numbers() + x < width)
            a, b = _blurred(line, WIDTH + x, 1), _blurred(line, span + WIDTH + x, 1)
            squares, product = _blurred(line, 2 * span + WIDTH + x, 1), _blurred(line, 3 * span + WIDTH + x, 1)
            brightness, structure = 2.0 * a * b + C1, 2.0 * (product - a * b) + C2
            brightness_norm, structure_norm = a * a + b * b + C1, squares - a * a - b * b + C2
            share = real / (brightness_norm * structure_norm)
            ssim = brightness * structure * share
            by_mean = b * (structure - brightness) - a * ssim * (structure_norm - brightness_norm)
            store(slopes, at, 2.0 * share * by_mean)
            store(slopes, layer + at, 0.0 - ssim * share * brightness_norm)
            store(slopes, 2 * layer + at, 2.0 * share * brightness)
            loss += (1 - SSIM_SHARE) * magnitude(load(pair, at) - load(pair, layer + at)) + SSIM_SHARE * (real - ssim)
        losses[row] = total(loss)


@kernel
def _differentiate(first: int, last: int, pair: Floats, height: int, slopes: Floats, scale: float, out: Floats) -> None:
    layer, columns = pair[0].size, pair.shape[2]
    span = columns + 2 * WIDTH
    line = np.zeros(3 * span, np.float32)
    for row in range(first, last):
        start = _start(row, height, columns)
        for index in range(3):
            for x in range(0, columns, WIDTH):
                store(line, index * span + WIDTH + x, _blurred(slopes, index * layer + start + x, columns))
        for x in range(0, columns, WIDTH):
            ours, theirs = load(pair, start + x), load(pair, layer + start + x)
            d_ssim = _blurred(line, WIDTH + x, 1) + 2.0 * ours * _blurred(line, span + WIDTH + x, 1)
            d_ssim += theirs * _blurred(line, 2 * span + WIDTH + x, 1)
            d_l1 = floats(ours > theirs) - floats(ours < theirs)
            store(out, row * columns + x, ((1 - SSIM_SHARE) * d_l1 - SSIM_SHARE * d_ssim) * scale)
