"""Small manifests and annotation files, and the bouts that are read from them."""

import json

from hardist.datasets.loading import load_dataset
from tests.support import touch

TWO_BOUTS = [("a.mp4[1s:2.5s]", "sit"), ("a.mp4[3s:64s]", "walk")]


def bouts(dataset):
    return [(clip.name, *clip.labels) for clip in dataset.clips]


def load(folder, name, content, *recordings, **options):
    touch(folder, *(recordings or ["a.mp4"]))
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return load_dataset(folder / name, **options)


def told(dataset):
    return "\n".join(dataset.reading + dataset.notes)


def observation(events, files=("C:\\study\\a.mp4",), **more):
    rows = [
        [time, "", code, "", ""] if not rest else [time, rest[0], code, "".join(rest[1:]), ""]
        for time, code, *rest in events
    ]
    info = {"length": dict.fromkeys(files, 100), "fps": dict.fromkeys(files, 50), "offset": {}}
    return {"type": "MEDIA", "file": {"1": list(files), "2": []}, "events": rows, "media_info": info} | more


def project(*observations):
    kinds = {"sit": "State event", "walk": "State event with coding map", "peck": "Point event"}
    ethogram = {str(i): {"code": code, "type": kind} for i, (code, kind) in enumerate(kinds.items())}
    return {"behaviors_conf": ethogram, "observations": {f"obs {i}": own for i, own in enumerate(observations)}}


def eaf(*tiers, media='MEDIA_URL="file:///C:/study/a.mp4"'):
    """A tier is its attributes, and then (start, end, value) in milliseconds."""
    slots, body = [], ""
    for attributes, *annotations in tiers:
        body += f"<TIER {attributes}>"
        for start, end, value in annotations:
            slots += [start, end]
            references = f'TIME_SLOT_REF1="t{len(slots) - 2}" TIME_SLOT_REF2="t{len(slots) - 1}"'
            body += f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{len(slots)}" {references}>'
            body += f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
        body += "</TIER>"
    order = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{i}" TIME_VALUE="{time}"/>' for i, time in enumerate(slots))
    header = f"<HEADER><MEDIA_DESCRIPTOR {media}/></HEADER>"
    return f"<ANNOTATION_DOCUMENT>{header}<TIME_ORDER>{order}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"


def task(*values, video="/data/upload/1/3fa2b1c9-a.mp4", **data):
    return {"data": {"video": video} | data, "annotations": [{"result": [{"value": value} for value in values]}]}


def frames(start, end, label):
    return {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}


TABLES = {
    "BORIS 7 aggregated": (
        "Observation id,Media file,Total length,FPS,Subject,Behavior,Modifiers,Behavior type,Start (s),Stop (s)\n"
        "o,C:/x/a.mp4,100,25,No focal subject,walk,,STATE,3.000,64.000\n"
        "o,C:/x/a.mp4,100,25,,sit,low,STATE,1.000,2.500\n"
    ),
    "BORIS 7 aggregated, bare": (
        "o\t2026-01-01 10:00:00\ta.mp4\t100.0\t25.0\tNo focal subject\tsit\t\t\tSTATE\t1.000\t2.500\t1.500\t\t\n"
        "o\t2026-01-01 10:00:00\ta.mp4\t100.0\t25.0\tNo focal subject\twalk\t\t\tSTATE\t3.000\t64.000\t61.000\t\t\n"
    ),
    "BORIS 7 events": (
        "Observation id;o\nMedia file(s)\nPlayer #1;a.mp4\nTime offset (s);10,0\n\n"
        "Time;Media file path;Total length;FPS;Subject;Behavior;Status\n"
        "11,000;a.mp4;100;25;;sit;START\n12,500;a.mp4;100;25;;sit;STOP\n"
        "13,000;a.mp4;100;25;;walk;START\n74,000;a.mp4;100;25;;walk;STOP\n"
    ),
    "BORIS 8 events": (
        "Observation id,Observation type,Source,Time offset (s),Media duration (s),FPS,Subject,Behavior,"
        "Behavior type,Time,Media file name\n"
        + "".join(
            f"o,Media file(s),player #1:/x/a.mp4|player #2:/x/b.mp4,-1,100.000|90.000,25|25,,{event},Not found\n"
            for event in ("sit,START,0", "sit,STOP,1.5", "walk,START,2", "walk,STOP,63")
        )
    ),
    "BORIS 8, variables with the names of columns": (
        "Observation id,Source,FPS (frame/s),source,time,Subject,Subject,Behavior,Start (s),Stop (s)\n"
        "o,player #1:a.mp4,25,zoo,noon,x,,sit,1,2.5\no,player #1:a.mp4,25,zoo,noon,x,,walk,3,64\n"
    ),
    "ELAN, every format": (
        "act\t\t00:00:01.000\t1.0\t1000\t00:00:02.500\t2.5\t2500\t00:00:01.500\t1.5\t1500\tsit\n"
        "act\t\t00:00:03.000\t3.0\t3000\t00:01:04.000\t64.0\t64000\t00:01:01.000\t61.0\t61000\twalk\n"
    ),
    "ELAN, milliseconds": "act\t\t1000\t2500\tsit\nact\t\t3000\t64000\twalk\n",
    "ELAN, a tier for each action": "sit\t\t1.0\t2.5\t1.5\t\nwalk\t\t3.0\t64.0\t61.0\t\n",
    "ELAN, a column for each tier": (
        '"#file:///D:/x/a.mp4 -- offset: 1000, duration: 00:05:00.000 / 300.000 / 300000, ms per sample: 40.0"\n'
        '"Begin Time - ss.msec","End Time - ss.msec","Duration - ss.msec","sit","moving"\n'
        "0.0,1.5,1.5,x,\n2.0,63.0,61.0,,walk\n"
    ),
    "ELAN, tabs and a header": "Begin Time - msec\tEnd Time - msec\tact\n1000\t2500\tsit\n3000\t64000\twalk\n",
    "ELAN, decimal commas": "act\t\t1,0\t2,5\t1,5\tsit\nact\t\t3,0\t64,0\t61,0\twalk\n",
    "ELAN, as CSV": '# Exported today\n"act","",1.0,2.5,1.5,"sit"\n"act","",3.0,64.0,61.0,"walk"\n',
    "ELAN, exponents": "act\t\t1.0E0\t2.5E+00\tsit\nact\t\t3.0E0\t6.4E+01\twalk\n",
    "ELAN, in French": (
        "Temps de départ - ss.msec\ttemps de fin - ss.msec\tDurée - ss.msec\tposture\tmarche\n"
        "1.0\t2.5\t1.5\tsit\t\n3.0\t64.0\t61.0\t\twalk\n"
    ),
    "ELAN, sliced": (
        "Begin Time - msec,End Time - msec,act\n1000,2500,sit [a1]\n3000,9000,walk  [a2]\n9000,64000,walk  [a2]\n"
    ),
    "ELAN, many files": "act\t00:00:01.000\t00:00:02.500\tsit\ta.eaf\nact\t00:00:03.000\t00:01:04.000\twalk\ta.eaf\n",
}


def load_manifest(folder, text, **options):
    (folder / "clips.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_dataset(folder / "clips.csv", **options)
