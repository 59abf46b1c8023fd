"""A manifest's stretches, bouts and annotated parts."""

import datetime

import openpyxl
import pytest

from hardist import InputError
from hardist.core.clips import Stretch
from hardist.datasets.loading import load_dataset
from tests.input_files import load_manifest


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("start,Stop (s)", "2,3", Stretch(2, 3, "seconds")),
        ("time_start,time_end", "2,3", Stretch(2, 3, "seconds")),
        ("StartTime,EndTime", "0:02,0:03", Stretch(2, 3, "seconds")),
        ("onset,offset", "2,3", Stretch(2, 3, "seconds")),
        ("inicio,fin", "2,3", Stretch(2, 3, "seconds")),
        ("Início,Fim", "2,3", Stretch(2, 3, "seconds")),
        ("Début (s),Durée (s)", "2,1", Stretch(2, 3, "seconds")),
        ("start_min,start_sec,end_min,end_sec", "0,50,1,10.5", Stretch(50, 70.5, "seconds")),
        ("start_hour,start_minute,start_second,duration", "1,0,2,3", Stretch(3602, 3605, "seconds")),
        ("start_min,start_sec,end_min,end_sec", "0.5,30,1.33,80", Stretch(30, 80, "seconds")),
        ("start_h,start_m,start_s,end_h,end_m,end_s", "0,1,2,0,1,5", Stretch(62, 65, "seconds")),
        ("Inicio (min),Inicio (seg),Fin (min),Fin (seg)", "1,2,1,5", Stretch(62, 65, "seconds")),
        ("Startzeit,Endzeit", "2,3", Stretch(2, 3, "seconds")),
        ("tiempo de inicio,tiempo final", "2,3", Stretch(2, 3, "seconds")),
        ("start_idx,end_idx", "50,75", Stretch(50, 75)),
        ("from,to", "2,3", Stretch(2, 3, "seconds")),
        ("begin,duration", "2,1", Stretch(2, 3, "seconds")),
        ("start,stop,duration", "2,3,600", Stretch(2, 3, "seconds")),
        ("start_ms,stop", "2000,3000", Stretch(2, 3, "seconds")),
        ("start,duration_ms", "2,1000", Stretch(2, 3, "seconds")),
        ("start,end,start_time", "2,3,14:20", Stretch(2, 3, "seconds")),
        ("start,end", "2,", Stretch(2, None, "seconds")),
        ("start_frame,stop_frame", "50,75", Stretch(50, 75)),
        ("frame_start,frame_end", "50,75", Stretch(50, 75)),
        ("first_frame,last_frame", "50,74", Stretch(50, 75)),
        ("start_frame,num_frames", "50,25", Stretch(50, 75)),
        ("start_frame,end_frame,start,end", "50,75,2,3", Stretch(50, 75, seconds=(2, 3))),
        ("start_frame,end_frame,start,end", ",,2,3", Stretch(2, 3, "seconds")),
        ("duration,n_frames,from,start_date", "9,225,YouTube,2026-01-01", Stretch()),
    ],
)
def test_times_are_read_under_the_names_that_people_give_them(tmp_path, columns, cells, expected):
    assert load_manifest(tmp_path, f"path,label,{columns}\na.mp4,run,{cells}\n").clips[0].stretch == expected


def test_a_manifest_marks_idle_recordings_and_annotated_parts(tmp_path):
    rows = "a.mp4,sit|talk,1,2\na.mp4,annotated,0,60\na.mp4,eat,1,2\nb.mp4,,,\nc.mp4,annotated,5,9\n"
    (tmp_path / "clips.csv").write_text(f"path,label,start,end\n{rows}")
    dataset = load_dataset(tmp_path / "clips.csv", task="segment")
    assert [(clip.name, *clip.labels) for clip in dataset.clips] == [
        *(("a.mp4[1s:2s]", action) for action in ("sit", "talk", "eat")),
        ("b.mp4",),
        ("c.mp4",),
    ]
    assert list(dataset.annotated_parts.values()) == [[Stretch(0, 60, "seconds")], [Stretch(5, 9, "seconds")]]


@pytest.mark.parametrize(
    ("columns", "first", "second", "message"),
    [
        ("start,end,duration", "1,3,2", "1,,2", "line 3: the end is empty, but 'duration' is not"),
        ("segment", '"[1.0, 2.5]"', '"[3, 4]"', "none that surely starts"),
        ("time", "0:01-0:05", "0:07 - 0:09", "none that surely starts"),
        ("min_frame,max_frame", "1,2", "3,4", "none that surely starts"),
        ("StartPos,EndPos", "1,2", "3,4", "none that surely starts"),
        ("start,end,unit", "1,2,frames", "3,4,frames", "the unit 'frames'"),
        ("label2", "", "sit", "Join a clip's labels"),
        ("mode", "Train", "val", "Rename it to 'split'"),
    ],
)
def test_a_column_that_would_change_the_result_is_never_passed_over(tmp_path, columns, first, second, message):
    (tmp_path / "m.csv").write_text(f"path,label,{columns}\na.mp4,sit,{first}\nb.mp4,walk,{second}\n")
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,alku,loppu,label\na.mp4,0,1,sit\nb.mp4,2,4,run\n", "'alku' and 'loppu' could be the start"),
        ("path,label,Time (s)\na.mp4,fall,3.5\nb.mp4,fall,8\n", "could say when each bout happens"),
        ("path,label,aika\na.mp4,fall,0:03-0:05\n", "'aika' could say when"),
        ("path,label,alku\na.mp4,fall,00:00:03:12\n", "'alku' could say when"),
        ("path,label\na.mp4,sit\na.mp4,run\n", "line 2: a.mp4 has several labels but no times"),
        ("path,label,start,end\nb.mp4,sit,1,2\na.mp4,sit,,\na.mp4,run,,\n", "line 3: a.mp4 has several labels"),
        ("path,label,start,end\na.mp4,sit,1,\na.mp4,sit,5,6\n", "line 2: the end is empty.*starts again"),
        (
            "path,label,start,end,who\na.mp4,sit,1,3,x\na.mp4,sit,2,4,y\nb.mp4,sit,1,3,x\nb.mp4,sit,1,3,y\n",
            "several values of 'who', as from several scorers",
        ),
    ],
)
def test_bouts_are_never_guessed_or_joined_in_silence(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "m.csv", task="segment")


def test_scorers_may_share_out_the_work(tmp_path):
    (tmp_path / "m.csv").write_text("path,label,start,end,scorer\na.mp4,sit,1,3,x\na.mp4,sit,3,4,y\nb.mp4,sit,1,3,y\n")
    assert len(load_dataset(tmp_path / "m.csv", task="segment").clips) == 3


def test_marks_mean_timelines_and_hold_for_their_own_person(tmp_path):
    rows = "a.mp4,annotated,1,2,0\na.mp4,sit,1,2,0\na.mp4,annotated,5,9,1\na.mp4,annotated,20,30,\n"
    dataset = load_manifest(tmp_path, f"path,label,start,end,person\n{rows}")
    spans = {key[1]: [(part.start, part.end) for part in parts] for key, parts in dataset.annotated_parts.items()}
    assert (dataset.task, spans) == ("segment", {"0": [(20, 30), (1, 2)], "1": [(20, 30), (5, 9)]})
    assert [clip.labels for clip in load_dataset(tmp_path / "clips.csv", task="classify").clips] == [("sit",)]


def test_only_the_suggested_stretches_count_as_watched(tmp_path):
    (tmp_path / "m.csv").write_text("path,label,probability,start,end\na.mp4,sit,0.4,1,2\na.mp4,background,0.5,7,8\n")
    (parts,) = load_dataset(tmp_path / "m.csv", task="segment").annotated_parts.values()
    assert parts == [Stretch(1, 2, "seconds"), Stretch(7, 8, "seconds")]


def test_minutes_and_seconds_in_one_column_need_their_colon(tmp_path):
    header = "path,label,Start (min.sec),End (mm:ss)\n"
    assert load_manifest(tmp_path, header + "a.mp4,sit,0,1:30").clips[0].stretch == Stretch(0, 90, "seconds")
    with pytest.raises(InputError, match=r"'1\.30'\. Put a colon"):
        load_manifest(tmp_path, header + "a.mp4,sit,1.30,1.45")


def test_a_time_in_a_workbook_is_read_as_excel_shows_it(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["path", "label", "start", "end"])
    workbook.active.append(["a.mp4", "sit", datetime.time(0, 5), datetime.time(0, 1)])
    workbook.active["C2"].number_format = "h:mm"
    workbook.save(tmp_path / "clips.xlsx")
    assert load_dataset(tmp_path / "clips.xlsx").clips[0].stretch == Stretch(5, 60, "seconds")


def test_segment_s_table_means_timelines_without_its_frames_too(tmp_path):
    assert load_manifest(tmp_path, "path,start,end,predicted,score,probability\na.mp4,1,2,sit,3,1\n").task == "segment"
