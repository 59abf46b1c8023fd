"""Read the text files of the public Kinect sets: NTU RGB+D, UTKinect, Florence3D and MSR Action3D."""

from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.readers.poses import geometry
from hardist.readers.poses.formats.files import PoseFile
from hardist.readers.poses.layouts import built_in_layouts
from hardist.readers.poses.missing import without_placeholders

_UTKINECT_COLUMNS = 1 + 20 * 3
_FLORENCE_COLUMNS = 3 + 15 * 3
_MSR_COLUMNS = 4


def number_rows(content: bytes) -> np.ndarray | None:
    """Parse a text of only numbers and spaces, as the public data sets have them, or give None."""
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    try:
        return np.loadtxt(lines, ndmin=2, comments="%") if any(map(str.strip, lines)) else None
    except ValueError:
        return None


def load_numbers(file: PoseFile) -> Tracks | None:
    """Read a public set's file. Others have as many columns, so its numbers must be bodies, or the layout be given."""
    rows = number_rows(file.read())
    if rows is None:
        return None
    tracks = _as_public_set(rows)
    if tracks and (
        tracks.joints.shape[1] == file.joints
        or geometry.least_misfit(without_placeholders(tracks.joints)) <= geometry.FITS
    ):
        return tracks
    raise ClipError(
        f"It has {len(rows):,} rows of {rows.shape[1]} numbers, which are not a whole file of UTKinect, Florence3D or "
        "MSR Action3D. Add a header that names the columns, or save it as .npy of shape (frames, joints, 2 or 3)."
    )


def _as_public_set(rows: np.ndarray) -> Tracks | None:
    whole = (rows[:, :3] == np.round(rows[:, :3])).all(axis=0)
    if rows.shape[1] == _UTKINECT_COLUMNS and whole[0]:
        _, first = np.unique(rows[:, 0], return_index=True)  # Some rows repeat a frame number.
        return Tracks.of_array(rows[first, 1:].reshape(-1, 20, 3))
    if rows.shape[1] == _FLORENCE_COLUMNS and whole.all() and (rows[:, 2] <= 9).all():
        joins = np.flatnonzero(np.diff(rows[:, 0])) + 1
        return replace(Tracks.of_array(rows[:, 3:].reshape(-1, 15, 3)), joins=tuple(joins.tolist()))
    if rows.shape[1] == _MSR_COLUMNS and len(rows) % 20 == 0 and geometry.could_be_scores(rows[:, 3]):
        # The fourth column is a confidence, but it is 0 for many joints that are well placed.
        return Tracks.of_array(rows[:, :3].reshape(-1, 20, 3))
    return None


def load_ntu(file: PoseFile) -> Tracks:
    """Read a `.skeleton` file of NTU RGB+D."""
    text = file.read().decode("utf-8-sig", errors="replace").splitlines()
    lines = ((number, fields) for number, line in enumerate(text, 1) if (fields := line.split(maxsplit=3)))
    joints = []
    frame = []
    person = []
    number = 0
    people: dict[str, int] = {}  # As text: 17 digits do not survive a float.
    try:
        number, (frames,) = next(lines)
        for index in range(int(frames)):
            number, (bodies,) = next(lines)
            for _ in range(int(bodies)):
                number, (body, *_) = next(lines)
                number, (count,) = next(lines)
                if int(count) != 25:
                    raise ValueError
                for _ in range(25):
                    number, (x, y, z, *_) = next(lines)
                    joints.append((float(x), float(y), float(z)))
                frame.append(index)
                person.append(people.setdefault(body, len(people)))
    except StopIteration:
        raise ClipError(f"The file is cut short after line {number}.") from None
    except ValueError:
        raise ClipError(f"Line {number} is not what an NTU RGB+D .skeleton file has there.") from None
    poses, who = np.reshape(joints, (-1, 25, 3)), np.array(person, dtype=int)
    # A layout of the user's own may call the 25 joints otherwise, so they are named only for one of another size.
    names = () if file.joints == 25 else built_in_layouts()["kinect25"].joints
    return Tracks(poses, np.array(frame, dtype=int), max(int(frames), 0), who, tuple(people), None, names, up="y")
