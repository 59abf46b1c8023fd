"""Detect truncated video files: those that break off inside a packet, a frame or a box.

Only a part that holds pictures or sound counts, so padding, trailers and a lost index leave a file whole.
"""

import os
from collections.abc import Callable
from typing import BinaryIO

import av

_TAIL = 1 << 17
"""Bytes at the end that hold the last Ogg page or MPEG pack, whatever its size."""
_TS_PACKETS = ((188, 188), (192, 188), (204, 204))
"""The size of a transport packet, and its bytes from the sync byte on: plain, with a time code, and with parity."""
_DV_FRAMES = (120_000, 144_000)
_SEGMENT, _CLUSTER, _BLOCK_GROUP, _SIMPLE_BLOCK = 0x18538067, 0x1F43B675, 0xA0, 0xA3


def breaks_off(container: str, path: str) -> bool:
    """Tell whether a file is truncated. `container` is FFmpeg's name for its format."""
    if container not in _TRUNCATION_TESTS:
        return False
    with open(path, "rb") as file:
        return _TRUNCATION_TESTS[container](file, os.fstat(file.fileno()).st_size)


def _read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(max(offset, 0))
    return file.read(count)


def _gif(file: BinaryIO, size: int) -> bool:
    return not _read_at(file, size - 1024, 1024).rstrip(b"\0\r\n ").endswith(b"\0;")


def _ogg(file: BinaryIO, size: int) -> bool:
    last_page = _read_at(file, size - _TAIL, _TAIL).rpartition(b"OggS\0")[2]
    return not last_page or not last_page[0] & 4  # The flag for the end of a stream.


def _dv(file: BinaryIO, size: int) -> bool:
    return all(size % frame for frame in _DV_FRAMES)


def _y4m(file: BinaryIO, size: int) -> bool:
    header, marker = file.readline(1024), file.readline(1024)
    file.seek(0)
    with av.open(file, "r", format="yuv4mpegpipe") as container:
        picture = next(container.demux()).size
    return marker == b"FRAME\n" and (size - len(header)) % (len(marker) + picture) != 0


def _transport_stream(file: BinaryIO, size: int) -> bool:
    tail = _read_at(file, size - 4 * 204, 4 * 204)
    is_padded = not any(tail[-16:])
    return not is_padded and not any(set(tail[-last::-packet]) == {0x47} for packet, last in _TS_PACKETS)


def _program_stream(file: BinaryIO, size: int) -> bool:
    _, found, pack = _read_at(file, size - _TAIL, _TAIL).rpartition(b"\0\0\1\xba")
    if not found or len(pack) < 10:
        return bool(found)
    is_mpeg2 = pack[0] >> 6 == 1
    offset = 10 + (pack[9] & 7) if is_mpeg2 else 8
    while pack[offset : offset + 3] == b"\0\0\1" and pack[offset + 3 : offset + 4] > b"\xba":
        offset += 6 + int.from_bytes(pack[offset + 4 : offset + 6])
    return offset > len(pack)


def _mp4(file: BinaryIO, size: int) -> bool:
    offset, kind = 0, b""
    while len(header := _read_at(file, offset, 16)) >= 8:
        length, kind = int.from_bytes(header[:4]), header[4:8]
        length = int.from_bytes(header[8:]) if length == 1 else length
        if length < 8:  # A box that runs to the end of the file, or padding.
            return False
        offset += length
    return kind == b"moof" or (kind == b"mdat" and offset > size)


def _avi(file: BinaryIO, size: int) -> bool:
    offset = 0
    while len(header := _read_at(file, offset, 12)) == 12:
        length = int.from_bytes(header[4:8], "little")
        if header[:4] == b"RIFF":
            offset += 12
        elif header[:4] == b"LIST" and header[8:] == b"movi" and offset + length > size:
            return length != 0xFFFFFFFF  # What a muxer leaves that cannot seek.
        elif length:
            offset += 8 + length + length % 2
        else:
            break
    return False


def _flv(file: BinaryIO, size: int) -> bool:
    offset = int.from_bytes(_read_at(file, 5, 4)) + 4
    while len(header := _read_at(file, offset, 4)) == 4 and header[0] in (8, 9, 18):  # Sound, a picture or a script.
        offset += 11 + int.from_bytes(header[1:]) + 4
    return offset - 4 > size


def _matroska(file: BinaryIO, size: int) -> bool:
    offset = 0
    while len(header := _read_at(file, offset, 12)) == 12:
        # Both fields give their own width by their leading zero bits.
        name_width = 9 - header[0].bit_length()
        length_width = 9 - header[name_width].bit_length()
        if name_width > 4 or length_width > 8:
            break
        unknown = (1 << 7 * length_width) - 1
        name = int.from_bytes(header[:name_width])
        length = int.from_bytes(header[name_width : name_width + length_width]) & unknown
        offset += name_width + length_width
        if length == unknown or (name == _SEGMENT and offset + length > size):
            continue  # Its children tell.
        offset += length
        if offset > size:
            return name in (_CLUSTER, _BLOCK_GROUP, _SIMPLE_BLOCK)
    return False


_TRUNCATION_TESTS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "avi": _avi,
    "dv": _dv,
    "flv": _flv,
    "gif": _gif,
    "matroska": _matroska,
    "mov": _mp4,
    "mpeg": _program_stream,
    "mpegts": _transport_stream,
    "ogg": _ogg,
    "yuv4mpegpipe": _y4m,
}
