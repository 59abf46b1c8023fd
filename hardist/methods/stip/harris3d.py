"""Space-time interest points (Laptev 2005) at 12 scales, found in a stream of frames.

L is the video smoothed by (sigma, tau), M the outer product of its gradient smoothed with twice the variances, and
the points are the local maxima of H = det M - k (trace M)^3. Each of three pyramid levels has sigma^2 in {4, 8} and
tau^2 in {2, 4}.

L has next to no detail finer than two pixels of its level, so everything is computed on a grid of every second pixel,
and a parabola through each maximum restores its position. A plane is such a grid with a margin, laid flat. A filter
along x, y or t is then one loop with a stride, which the compiler vectorises.
"""

import cv2
import numpy as np

from hardist.core.compiled import compiled

LEVELS = 3
SIGMAS = (2.0, 8**0.5)
TAUS = (2**0.5, 2.0)

CONTEXT = 16
"""Frames on each side that a point depends on: 6 for L, 1 for its gradient, 8 for M and 1 for the maximum."""

_BLOCK = 32
"""Frames searched at once. Filtering a block along t by tiles keeps the work in the processor's cache."""

_TILE = 320
_MARGIN = 6
_BORDER = 5
"""Pixels of a level, at each edge, in which no point is reported."""

_SLOPE = tuple(np.float32(weight / 512) for weight in (175, -28, 3))
"""The central difference over single pixels, from grid points 1, 2 and 3 away, by quintic interpolation."""


class Harris3D:
    """`push` each (H, W) uint8 frame, then `finish`. Both give the points that have become certain.

    Points are (n, 5) float32 rows of x, y, t, sigma and tau, in order of t. Beyond its ends the video stands still.
    `threshold` is the least H, for grey levels from 0 to 1.
    """

    def __init__(self, *, k: float = 0.0005, threshold: float = 1e-9) -> None:
        self._k, self._threshold = np.float32(k), np.float32(threshold * 255.0**6)
        self._stacks: list[np.ndarray] = []
        self._filled = self.frames_done = 0

    def push(self, grey: np.ndarray) -> np.ndarray:
        planes = _scale_space(grey)
        if not self._filled:
            self._begin(planes)
            self._shape = grey.shape
        for stack, plane in zip(self._stacks, planes, strict=True):
            cv2.copyMakeBorder(plane, *[_MARGIN] * 4, cv2.BORDER_REPLICATE, dst=stack[self._filled])
        self._filled += 1
        return self._search() if self._filled == _BLOCK + 2 * CONTEXT else np.empty((0, 5), np.float32)

    def finish(self) -> np.ndarray:
        found = [np.empty((0, 5), np.float32)]
        missing = CONTEXT if self._filled else 0
        while missing:
            count = min(missing, _BLOCK + 2 * CONTEXT - self._filled)
            for stack in self._stacks:
                stack[self._filled : self._filled + count] = stack[self._filled - 1]
            self._filled += count
            missing -= count
            found.append(self._search())
        return np.concatenate(found)

    def _begin(self, planes: list[np.ndarray]) -> None:
        for plane in planes:
            padded = np.pad(plane, _MARGIN, mode="edge")
            self._stacks.append(np.empty((_BLOCK + 2 * CONTEXT, *padded.shape), np.float32))
            self._stacks[-1][:CONTEXT] = padded
        size = self._stacks[0][0].size if planes else 0
        self._smoothed = np.empty((_BLOCK + 2 * CONTEXT) * size, np.float32)
        self._moments = np.empty((_BLOCK + 2) * 6 * size, np.float32)
        self._filled = CONTEXT

    def _search(self) -> np.ndarray:
        """Find the points of the frames that have their whole context, and drop those frames from the stacks."""
        frames = self._filled - 2 * CONTEXT
        found = [np.empty((0, 5))]
        for number, stack in enumerate(self._stacks):
            step = 2 ** (number // 2)
            sigma = SIGMAS[number % 2]
            limits = -(-np.array(self._shape[::-1]) // step) - _BORDER
            for tau in TAUS:
                x_y_t = _maxima(self._response(stack[: self._filled], sigma, tau), self._threshold)
                x_y_t = x_y_t[((x_y_t[:, :2] >= _BORDER) & (x_y_t[:, :2] < limits)).all(axis=1)]
                scales = np.broadcast_to([sigma * step, tau], (len(x_y_t), 2))
                found.append(np.hstack([x_y_t * [step, step, 1] + [0, 0, self.frames_done], scales]))
            for frame in range(2 * CONTEXT):
                stack[frame] = stack[frames + frame]
        self._filled = 2 * CONTEXT
        self.frames_done = self.frames_done + frames
        points = np.concatenate(found, dtype=np.float32)
        return points[np.argsort(points[:, 2], kind="stable")]

    def _response(self, stack: np.ndarray, sigma: float, tau: float) -> np.ndarray:
        """Compute H for all but the first and last CONTEXT - 1 planes of a stack. The next call overwrites it."""
        (length, height, width) = stack.shape
        size = stack[0].size
        frames = length - 2 * (CONTEXT - 1)
        inner = _gaussian(tau)
        outer = _gaussian(tau * 2**0.5)
        spare = CONTEXT - 2 - len(outer) // 2
        smoothed = self._smoothed[: (length - 2 * spare) * size].reshape(-1, size)
        moments = self._moments[: frames * 6 * size].reshape(frames, 6, size)
        _smooth_in_time(stack.reshape(-1), spare, inner, smoothed)
        _moments_in_time(smoothed, width, np.float32(4 * sigma), np.float32(tau / 2), outer, moments)
        _cornerness(moments, width, _gaussian(sigma * 2**0.5 / 2), self._k, smoothed)
        return smoothed[:frames].reshape(frames, height, width)


def _scale_space(grey: np.ndarray) -> list[np.ndarray]:
    """Smooth a frame in space for each level and sigma, on the level's grid. Each is made from the one before."""
    planes: list[np.ndarray] = []
    for level in range(LEVELS):
        if min(grey.shape) <= 2 * _BORDER * 2**level:
            break
        # Variances add. Laptev's pyramid has 1/2 of its own, and on the grid 4 and 8 are 1 and 2.
        finer, variance = (planes[-1], 4 + 1 / 8 - 2) if planes else (grey, 4)
        planes.append(np.ascontiguousarray(_blur(finer, variance)[::2, ::2]))
        planes.append(_blur(planes[-1], 1))
    return planes


def _blur(image: np.ndarray, variance: float) -> np.ndarray:
    taps = cv2.getGaussianKernel(2 * round(3 * variance**0.5) + 1, variance**0.5, cv2.CV_32F)
    return cv2.sepFilter2D(image, cv2.CV_32F, taps, taps, borderType=cv2.BORDER_REPLICATE)


def _gaussian(deviation: float) -> np.ndarray:
    """Make a Gaussian that is cut at about three deviations: 9, 13 or 17 taps."""
    return cv2.getGaussianKernel(4 * round(1.5 * deviation) + 1, deviation, cv2.CV_32F)[:, 0]


@compiled
def _filter(source: np.ndarray, centre: int, stride: int, taps: np.ndarray, out: np.ndarray) -> None:
    """Filter the run of `source` that starts at `centre`, with 9 + 4n taps that lie `stride` apart."""
    # Unsigned indices spare each load the check for a negative one, which would keep the loops from vectorising.
    first, step, count = np.uint64(centre - len(taps) // 2 * stride), np.uint64(stride), np.uint64(len(out))
    nine = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5], taps[6], taps[7], taps[8]
    for i in range(count):
        total = np.float32(0)
        for k in range(9):
            total += nine[k] * source[first + np.uint64(k) * step + i]
        out[i] = total
    for done in range(9, len(taps), 4):
        four = taps[done], taps[done + 1], taps[done + 2], taps[done + 3]
        for i in range(count):
            total = out[i]
            for k in range(4):
                total += four[k] * source[first + np.uint64(done + k) * step + i]
            out[i] = total


@compiled
def _smooth_in_time(planes: np.ndarray, first: int, taps: np.ndarray, smoothed: np.ndarray) -> None:
    frames, size = smoothed.shape
    for start in range(0, size, _TILE):
        for t in range(frames):
            _filter(planes, (first + t) * size + start, size, taps, smoothed[t, start : start + _TILE])


@compiled
def _moments_in_time(
    smoothed: np.ndarray, width: int, in_space: np.float32, in_time: np.float32, taps: np.ndarray, moments: np.ndarray
) -> None:
    """Smooth the six products of the scaled gradient along t: xx, yy, tt, xy, xt, yt."""
    frames, size = smoothed.shape
    products = np.empty((6, (frames - 2) * _TILE), np.float32)
    flat = smoothed.reshape(-1)
    for start in range(_MARGIN * width, size - _MARGIN * width, _TILE):
        count = min(_TILE, size - _MARGIN * width - start)
        for t in range(frames - 2):
            source, target = np.uint64((t + 1) * size + start), np.uint64(t * _TILE)
            for i in range(np.uint64(count)):
                j, k = source + i, target + i
                lx, ly = in_space * _slope(flat, j, 1), in_space * _slope(flat, j, width)
                lt = in_time * _across(flat, j, size)
                products[0, k], products[1, k], products[2, k] = lx * lx, ly * ly, lt * lt
                products[3, k], products[4, k], products[5, k] = lx * ly, lx * lt, ly * lt
        for channel in range(6):
            for t in range(len(moments)):
                centre = (t + len(taps) // 2) * _TILE
                _filter(products[channel], centre, _TILE, taps, moments[t, channel, start : start + count])


@compiled
def _slope(flat: np.ndarray, at: np.uint64, stride: int) -> np.float32:
    near, middle, far = _across(flat, at, stride), _across(flat, at, 2 * stride), _across(flat, at, 3 * stride)
    return _SLOPE[0] * near + _SLOPE[1] * middle + _SLOPE[2] * far


@compiled
def _across(flat: np.ndarray, at: np.uint64, distance: int) -> float:
    return flat[at + np.uint64(distance)] - flat[at - np.uint64(distance)]


@compiled
def _cornerness(moments: np.ndarray, width: int, taps: np.ndarray, k: np.float32, response: np.ndarray) -> None:
    """Smooth the moments along y and x, and put H in the first planes of `response`."""
    size = moments.shape[2]
    band = max(1, 1024 // width) * width
    columns = np.zeros(band + 2 * _MARGIN, np.float32)
    m = np.empty((6, band), np.float32)
    for t in range(len(moments)):
        for channel in range(6):
            _repeat_rows(moments[t, channel], width)
        for start in range(_MARGIN * width, size - _MARGIN * width, band):
            count = min(band, size - _MARGIN * width - start)
            for channel in range(6):
                _filter(moments[t, channel], start, width, taps, columns[_MARGIN : _MARGIN + count])
                for row in range(_MARGIN, _MARGIN + count, width):
                    left, right = columns[row + _MARGIN], columns[row + width - _MARGIN - 1]
                    for i in range(_MARGIN):
                        columns[np.uint64(row + i)], columns[np.uint64(row + width - _MARGIN + i)] = left, right
                _filter(columns, _MARGIN, 1, taps, m[channel, :count])
            out = response[t, start : start + count]
            for i in range(count):
                xx, yy, tt, xy, xt, yt = m[0, i], m[1, i], m[2, i], m[3, i], m[4, i], m[5, i]
                determinant = xx * (yy * tt - yt * yt) - xy * (xy * tt - yt * xt) + xt * (xy * yt - yy * xt)
                trace = xx + yy + tt
                out[i] = determinant - k * trace * trace * trace


@compiled
def _repeat_rows(plane: np.ndarray, width: int) -> None:
    """Fill the margins above and below with the nearest row."""
    rows = plane.reshape(-1, width)
    for y in range(_MARGIN):
        for x in range(width):
            rows[y, x] = rows[_MARGIN, x]
        for x in range(width):
            rows[-1 - y, x] = rows[-1 - _MARGIN, x]


@compiled
def _maxima(response: np.ndarray, threshold: np.float32) -> np.ndarray:
    """Find the maxima above the threshold in all planes but the outer two, as (n, 3) x, y, t in the level's pixels."""
    frames, height, width = response.shape
    found = []
    for t in range(1, frames - 1):
        for y in range(_MARGIN + 1, height - _MARGIN - 1):
            row, before, after = response[t, y], response[t - 1, y], response[t + 1, y]
            above, below = response[t, y - 1], response[t, y + 1]
            candidates = 0
            for x in range(width):
                h = row[x]
                candidates += (h > threshold) & (h > before[x]) & (h >= after[x]) & (h > above[x]) & (h >= below[x])
            if not candidates:
                continue
            for x in range(_MARGIN + 1, width - _MARGIN - 1):
                h = row[x]
                rises = h > threshold and h > row[x - 1] and h > before[x] and h > above[x]
                if rises and h >= row[x + 1] and h >= after[x] and h >= below[x] and _is_peak(response, t, y, x):
                    dx, dy = _vertex(row[x - 1], h, row[x + 1]), _vertex(above[x], h, below[x])
                    found.append((round(2 * (x - _MARGIN + dx)), round(2 * (y - _MARGIN + dy)), t - 1))
    points = np.empty((len(found), 3), np.int64)
    for i, point in enumerate(found):
        points[i, 0], points[i, 1], points[i, 2] = point
    return points


@compiled
def _is_peak(response: np.ndarray, t: int, y: int, x: int) -> bool:
    highest = response[t, y, x]
    for k in range(27):
        highest = max(highest, response[t + k // 9 - 1, y + k // 3 % 3 - 1, x + k % 3 - 1])
    return highest == response[t, y, x]


@compiled
def _vertex(before: float, peak: float, after: float) -> float:
    """Locate the peak of the parabola through three values, from -1/2 to 1/2."""
    return (after - before) / (2 * ((peak - before) + (peak - after)))
