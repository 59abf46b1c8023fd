"""Small tools that several test modules use."""

import csv
import json
import sys
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import openpyxl

from hardist.core.features import Features

BIN = Path(sys.executable).parent
HARDIST = str(BIN / "hardist")


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def absolute_rows(manifest):
    """A manifest's rows, fit to be changed and written anywhere."""
    return [row | {"path": str(manifest.parent / row["path"])} for row in read_csv(manifest)]


def metrics(out):
    return json.loads((out / "metrics.json").read_text())


def write_video(path, frames, *, rate=25, times=None, codec="ffv1", pixels="gray", options=None, prepare=None):
    """Grey frames as a file. `times` are in seconds, and `prepare(container, stream)` may set metadata."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, options=options or {})
        coder = stream.codec_context
        coder.height, coder.width, coder.pix_fmt = *frames[0].shape, pixels
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(container, stream)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray")
            frame.pts = number if times is None else round(1000 * times[number])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def window(arrays, start, end):
    return Features(arrays).window(start, end)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path
