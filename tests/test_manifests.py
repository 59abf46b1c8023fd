"""Manifests and folders as people have them."""

import datetime
import unicodedata

import openpyxl
import pytest

from hardist import InputError
from hardist.core.clips import Stretch
from hardist.datasets.files import locate
from hardist.datasets.loading import find_clips, load_dataset
from hardist.results import csv_text

CLEAN = "path,label,group,start,end\nrun/é.mp4,走る,ann,1.5,62\nsit/b.mp4,sit down,bo,0,2.25\nsit/c.mp4,sit down,bo,,\n"


def load(tmp_path, text):
    (tmp_path / "clips.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_dataset(tmp_path / "clips.csv")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5").replace("2.25", "2,25"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,label,group,start,end", '"Path", LABEL ,Group,Start,End,'),
        "Study of 2026, second take\n,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("1.5,62", "0:01.5,00:01:02"),
        CLEAN + "path,label,group,start,end\nsit/c.mp4,Sit  Down,BO,,\n",
        CLEAN.replace("c.mp4,sit down", "c.mp4,SitDown"),
        CLEAN.replace("c.mp4,sit down", "c.mp4,\uff53it_down."),
        CLEAN.replace(",", ";").replace("1.5", "1,500").replace("2.25", "2,250"),
        CLEAN.replace("c.mp4,sit down", "c.mp4,sit\u00a0down"),
    ],
)
def test_each_way_to_save_a_manifest_gives_the_same_clips(tmp_path, text):
    assert [(clip.url, clip.labels, clip.group, clip.stretch) for clip in load(tmp_path, text).clips] == [
        (f"{tmp_path}/run/é.mp4", ("走る",), "ann", Stretch(1.5, 62, "seconds")),
        (f"{tmp_path}/sit/b.mp4", ("sit down",), "bo", Stretch(0, 2.25, "seconds")),
        (f"{tmp_path}/sit/c.mp4", ("sit down",), "bo", Stretch()),
    ]


def test_merged_spellings_are_told(tmp_path):
    dataset = load(tmp_path, "path,label\na.mp4,wave\nb.mp4,wave\nc.mp4,Wave\n")
    assert dataset.notes == ["The label 'wave' is also written 'Wave': read as one."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row.*It is empty"),
        ("name,kind\na.mp4,run\n", "columns 'path' and 'label'. It begins 'name,kind'"),
        ("path,label\n", "lists no clips"),
        ("path,label\na.mp4,caf\xe9\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("path,label\na.mp4,run\nb.mp4,\n", "line 3: the label is empty"),
        ("path,label,group\na.mp4,run,ann\nb.mp4,sit,\n", "line 3: the group is empty"),
        ("path,label\na.mp4,run\na.mp4,sit\n", "line 3: a.mp4 is also on line 2"),
        ("path,label\na, b.mp4,run\n", "line 2: 3 cells under a header of 2"),
        ('path,label\n"a.mp4,run\nb.mp4,sit\n', "line 2: a quote takes in the rows after it"),
        ('path,label,notes\na.mp4,run,"blurry\nb.mp4,sit,\nc.mp4,sit,\n', "line 2: a quote takes in"),
        ("path,label,split,person\na.mp4,run,train,ann\nb.mp4,run,test,Ann\n", "Rename it to 'group'"),
        ("path,label,Label\na.mp4,run,sit\n", "two columns called 'label'"),
        ("path,label,split\na.mp4,run,exam\n", "line 2: the split is 'exam'"),
        ("path,label,split\na.mp4,run,val\nb.mp4,run,test\n", "no clip has the split 'train'"),
        ("path,label,start\na.mp4,run,1\n", "none that says where each stretch ends.*Add the column 'end'"),
        ("path,label,start,loppu\na.mp4,run,1,2\n", "give that name to one of 'loppu'"),
        ("path,label,alku,loppu\na.mp4,run,1,2\na.mp4,run,5,6\n", "differ in 'alku', 'loppu', but no start"),
        ("video,frame,label\na.mp4,0,run\na.mp4,1,sit\n", "differ in 'frame', but no start"),
        ("path,label,start,end,Rater\na.mp4,run,1,3,A\na.mp4,run,2,4,B\n", "lines 2 and 3.*values of 'rater'"),
        ("path,label,start_min,start_sec,end\na.mp4,run,1,75,99\n", "line 2: 'start_min' and 'start_sec'"),
        ("path,label,start_frame,end\na.mp4,run,1,2\n", "Add the column 'end_frame'"),
        ("path,label,start_frame,duration\na.mp4,run,1,2\n", "Add the column 'end_frame'"),
        ("path,label,offset,duration\na.mp4,run,1,2\n", "'offset', but none that surely starts a stretch"),
        ("path,label,t0,t1\na.mp4,run,1,2\n", "'t0', but none that surely starts a stretch"),
        ("path,label,start,stop,finish\na.mp4,run,1,2,3\n", "both 'stop' and 'finish' could be the end"),
        ("path,label,start_frame,end_frame,start,end\na.mp4,run,1,,0.04,2\n", "end is given in seconds only"),
        ("path,label\na.mp4,sit;drink\nb.mp4,sit;eat\n", "';' may join several labels"),
        ("path,label\na.mp4,sit+drink\nb.mp4,drink+sit\n", "'\\+' may join several labels"),
        ("path,class,action\na.mp4,1,run\n", "'class' or 'action' could be the label"),
        ("path,predicted,method\na.mp4,run,stip\nb.mp4,run,mhi\n", "Keep the rows of one method"),
        ("a.mp4 0 25 3\nb.mp4 0 50 1\n", "could be labels, times or frames"),
        ("path,label,fold\na.mp4,run,1\nb.mp4,sit,1.0\n", "every clip has the fold '1'"),
        ("path,label,Subject\na.mp4,run,ann\n", "Rename it to 'group'"),
        ("path,label,groups\na.mp4,run,ann\n", "Rename it to 'group'"),
        ("path,label,start,end\na.mp4,run,5,2\n", "line 2: the stretch from 5 to 2 is empty"),
        ("path,label,start,end\na.mp4,run,-1\n", "line 2: start is '-1'"),
        ("path,label,start,end\na.mp4,run,1:75\n", "line 2: start is '1:75'"),
        ("path,label,start_frame,end_frame\na.mp4,run,2.5\n", "line 2: start_frame is '2.5'"),
        ('path,label,start,end\na.mp4,run,"1,200"\n', "line 2: '1,200' could be a decimal or thousands"),
        ("path;label;start;end\na.mp4;run;0,5;1.200\n", "line 2: '1.200' could be"),
        ("path,label\na.mp4,#N/A\n", "line 2: the label is '#N/A'"),
        ("path;label;start_frame;end_frame\na.mp4;run;1.000\n", "thousands separator"),
        ("path,label\n" + "\n" * 2_100_000, "over 1,000,000 rows"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as raised:
        load(tmp_path, text)
    assert "clips.csv" in str(raised.value)


def test_split_wins_over_fold_and_several_labels_allow_none(tmp_path):
    dataset = load(tmp_path, "path,label,split,fold\na.mp4,run | sit,Train,1\nb.mp4,,TEST,2\nc.mp4,sit,train,2\n")
    assert dataset.multilabel and [clip.labels for clip in dataset.clips] == [("run", "sit"), (), ("sit",)]
    assert [(fold.train, fold.test) for fold in dataset.folds] == [((0, 2), (1,))]


def test_passwords_and_signatures_in_urls_stay_out_of_paths(tmp_path):
    (clip,) = load(tmp_path, "path,label\nhttps://me:secret@example.org/a.mp4?Signature=secret,run\n").clips
    assert clip.path == "https://example.org/a.mp4"


def test_paths_are_found_whatever_their_case_and_accents(tmp_path):
    touch(tmp_path, unicodedata.normalize("NFD", "Café/Über.MP4"), "x/a.mp4", "x/A.mp4")
    (tmp_path / "empty.mp4").touch()
    found, failures = locate(load(tmp_path, "path,label\ncafé/über.mp4,a\nx/a.MP4,a\nno/no.mp4,a\nempty.mp4,a\n").clips)
    assert found[0].url == unicodedata.normalize("NFD", f"{tmp_path}/Café/Über.MP4")
    assert [failure.reason[:11] for failure in failures] == ["it could be", "there is no", "it is empty"]


def test_folders_from_other_systems(tmp_path):
    litter = "run/._a.MOV", "run/.DS_Store", "run/Thumbs.db", "__MACOSX/run/._a.MOV", ".git/x.mp4", "run/notes.txt"
    touch(
        tmp_path,
        "run/a.MOV",
        "run/day 2/b.avi",
        "Run/c.mp4",
        "elsewhere.d/.keep",
        "out/hardist.json",
        "out/x.mp4",
        *litter,
    )
    touch(tmp_path / ".store", "d.mp4")
    (tmp_path / "sit").symlink_to(tmp_path / ".store")
    dataset = load_dataset(tmp_path)
    assert {clip.path: clip.labels for clip in dataset.clips} == {
        "Run/c.mp4": ("run",),
        "run/a.MOV": ("run",),
        "run/day 2/b.avi": ("run",),
        "sit/d.mp4": ("sit",),
    }
    assert any("run/notes.txt" in note for note in dataset.notes)


def test_train_and_test_folders_are_a_split(tmp_path):
    touch(tmp_path, "Train/run/a.mp4", "Train/sit/b.mp4", "test/run/c.mp4")
    dataset = load_dataset(tmp_path)
    assert [clip.labels[0] for clip in dataset.clips] == ["run", "sit", "run"]
    assert dataset.folds[0].test == (2,)


@pytest.mark.parametrize(
    ("extra", "message"),
    [("more/run/d.mp4", "Keep only train, val and test"), ("test/d.mp4", "test/d.mp4 is in no class")],
)
def test_the_sides_of_a_split_never_become_classes(tmp_path, extra, message):
    touch(tmp_path, "train/run/a.mp4", "train/sit/b.mp4", "test/run/c.mp4", extra)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path)


def test_one_person_spelt_several_ways_is_one_group(tmp_path):
    groups = ["Subject 1", "subject_01", "SUBJECT-1", "Subject 10", "1.05", "1.5", "1 12", "11 2"]
    dataset = load(tmp_path, "path,label,group\n" + "".join(f"{n}.mp4,run,{g}\n" for n, g in enumerate(groups)))
    assert [clip.group for clip in dataset.clips] == ["Subject 1"] * 3 + groups[3:]


def test_a_note_may_have_several_lines_and_name_people_who_stay_on_one_side(tmp_path):
    text = 'path,label,split,subject,notes\na.mp4,run,train,ann,"dark,\nand blurry"\nb.mp4,run,test,bo,\n'
    assert len(load(tmp_path, text).clips) == 2


def test_inputs_may_be_files_folders_and_manifests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "a.npy", "more/b.npy", "more/take/v_000_keypoints.json", "more/take/v_001_keypoints.json")
    (tmp_path / "list.csv").write_text("Path\nmore/b.npy\n")
    (tmp_path / "pose.csv").write_text("frame,x0,y0\n0,1,2\n")
    found = find_clips(["a.npy", "more", "more/take", "list.csv", "pose.csv"], "skeleton")
    assert [clip.path for clip in found] == ["a.npy", "more/b.npy", "more/take", "more/take", "more/b.npy", "pose.csv"]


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
    assert load(tmp_path, f"path,label,{columns}\na.mp4,run,{cells}\n").clips[0].stretch == expected


@pytest.mark.parametrize("both", ["sit;drink", '"drink, sit"', "\"['sit', 'drink']\"", "sit|drink"])
def test_lists_of_labels_are_not_new_classes(tmp_path, both):
    dataset = load(tmp_path, f"path,label\na.mp4,sit\nb.mp4,drink\nc.mp4,{both}\n")
    assert dataset.multilabel and set(dataset.clips[2].labels) == {"sit", "drink"}


def test_a_comma_may_be_part_of_a_class(tmp_path):
    dataset = load(tmp_path, 'path,label\na.mp4,"walk, fast"\nb.mp4,"walk, slow"\nc.mp4,sit down\nd.mp4,sit\n')
    assert [clip.labels for clip in dataset.clips] == [("walk, fast",), ("walk, slow",), ("sit down",), ("sit",)]


def test_a_bare_list_of_paths_and_numbers(tmp_path):
    clips = load(tmp_path, "clip one.mp4 0\r\nclip two.mp4 1 12\r\n").clips
    assert [(clip.path, clip.labels) for clip in clips] == [("clip one.mp4", ("0",)), ("clip two.mp4", ("1", "12"))]


@pytest.mark.parametrize(("sides", "test"), [("train val val", (1, 2)), ("train val test", (2,))])
def test_validation_clips_are_scored_unless_there_are_test_clips(tmp_path, sides, test):
    rows = "".join(f"{number}.mp4,run,{side}\n" for number, side in enumerate(sides.split()))
    (fold,) = load(tmp_path, f"path,label,split\n{rows}").folds
    assert fold.test == test and len(fold.train) == 3 - len(test)


def test_hardist_s_own_tables_are_manifests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "new/-a.mp4", "-b.mp4", "runs/x/y/segments.csv")
    columns = ["path", "start_frame", "end_frame", "start", "end", "predicted", "score", "probability"]
    rows = [["new/-a.mp4", 0, 25, 0.0, 1.0, "=sum", 1.0, 0.5], ["-b.mp4", 0, 25, 0.0, 1.0, "-", 1.0, 0.5]]
    (tmp_path / "runs/x/y/segments.csv").write_text(csv_text(columns, rows))
    dataset = load_dataset("runs/x/y/segments.csv")
    assert [(clip.url, *clip.labels) for clip in dataset.clips] == [
        (f"{tmp_path}/new/-a.mp4", "=sum"),
        (f"{tmp_path}/-b.mp4", "-"),
    ]
    assert (dataset.task, dataset.notes) == ("segment", [])
    predicted = load(tmp_path, "path,predicted,probability,familiar\na.mp4,run,0.9,true\nblack.mp4,,,\n")
    assert (predicted.task, [clip.path for clip in predicted.clips]) == ("classify", ["a.mp4"])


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
    ("columns", "rows", "people", "groups"),
    [
        ("person", "a.mp4,0 a.mp4,1", ["0", "1"], [None, None]),
        ("person", "a.h5,mouse1 a.h5,mouse2", ["mouse1", "mouse2"], [None, None]),
        ("person", "a.npy,1 b.npy,0", ["1", "0"], [None, None]),
        ("person", "a.mp4,ann b.mp4,bo", [None, None], ["ann", "bo"]),
        ("person,group", "a.npy,7,g7 b.npy,8,g8", [None, None], ["g7", "g8"]),
        ("person,split", "a.mp4,1,train b.mp4,2,test", [None, None], [None, None]),
    ],
)
def test_a_person_is_a_track_unless_it_says_who_was_filmed(tmp_path, columns, rows, people, groups):
    clips = load(tmp_path, f"path,{columns},label\n" + "".join(f"{row},run\n" for row in rows.split())).clips
    assert ([clip.person for clip in clips], [clip.group for clip in clips]) == (people, groups)


def test_a_manifest_s_files_are_found_under_media(tmp_path):
    touch(tmp_path, "moved/day1/a.mp4", "moved/day2/a.mp4")
    (tmp_path / "clips.csv").write_text("path,label\nD:\\old\\day2\\a.mp4,run\n")
    assert load_dataset(tmp_path / "clips.csv", media=tmp_path / "moved").clips[0].url == f"{tmp_path}/moved/day2/a.mp4"


def test_what_trackers_leave_in_class_folders(tmp_path):
    tracked = "run/aDLC_resnet50_xMay1shuffle1_5"
    touch(tmp_path, *(tracked + end for end in (".h5", ".csv", "_meta.pickle", "_labeled.mp4")))
    touch(tmp_path, "sit/take/cam01.0000.json", "sit/take/cam01.0001.json", "sit/b.npy", "sit/b1.json")
    assert [clip.path for clip in load_dataset(tmp_path).clips] == [f"{tracked}.h5", "sit/b.npy", "sit/take"]


def test_kth_is_cut_into_its_sequences(data):
    dataset = load_dataset(data / "kth_sample", "kth")
    boxing = [clip.stretch for clip in dataset.clips if clip.labels == ("boxing",)]
    assert boxing == [Stretch(0, 95), Stretch(95, 185), Stretch(185, 245), Stretch(245, 360)]
    assert {dataset.clips[row].group for row in dataset.folds[0].test} == {"07"}


def test_weizmann_takes_are_not_classes(tmp_path):
    touch(tmp_path, "lena_run1.avi", "run/lena_run2.avi", "eli_wave1.avi", "eli_wave2.avi", "bg_026.avi")
    found = [(clip.group, *clip.labels) for clip in load_dataset(tmp_path, "Weizmann").clips]
    assert found == [("eli", "wave1"), ("eli", "wave2"), ("lena", "run"), ("lena", "run")]


def test_hollywood2_has_several_labels_and_ignores_the_automatic_set(tmp_path):
    lists = {
        "Run_train": "actioncliptrain00001  1\nactioncliptrain00002  -1\n",
        "Kiss_train": "actioncliptrain00001  1\r\nactioncliptrain00002  1\r\n",
        "Run_test": "actioncliptest00001  1\n",
        "actions_train": "actioncliptrain00001  1\n",
        "Run_autotrain": "actionclipautoautotrain00001  1\n",
    }
    touch(tmp_path, "AVIClips/actioncliptrain00001.avi", "ClipSets/readme")
    for name, text in lists.items():
        (tmp_path / f"ClipSets/{name}.txt").write_text(text)
    dataset = load_dataset(tmp_path, "hollywood2")
    assert [clip.labels for clip in dataset.clips] == [("Kiss", "Run"), ("Kiss",), ("Run",)]
    assert dataset.multilabel and dataset.folds[0].test == (2,)


def test_ucf_leaves_one_group_out_and_ucf101_has_three_splits(tmp_path):
    touch(tmp_path, *(f"x/v_{action}_{group:02}_01.mpg" for action in ("walk_dog", "swing") for group in (1, 8, 22)))
    dataset = load_dataset(tmp_path, "ucf")
    assert {clip.labels for clip in dataset.clips} == {("swing",), ("walk_dog",)}
    assert [fold.test for fold in dataset.folds] == [(0, 3), (1, 4), (2, 5)]
    touch(tmp_path, "ucfTrainTestlist/testlist01.txt")
    assert [fold.test for fold in load_dataset(tmp_path, "ucf").folds] == [(0, 3), (1, 4), ()]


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


def test_lists_of_labels_are_no_new_classes(tmp_path):
    (tmp_path / "m.csv").write_text('path,label\na.mp4,"[sit, drink]"\nb.mp4,[sit]\n')
    assert [clip.labels for clip in load_dataset(tmp_path / "m.csv").clips] == [("sit", "drink"), ("sit",)]
    for joined in ("0 3", "0+3", "3/0"):
        (tmp_path / "m.csv").write_text(f"path,label\na.mp4,{joined}\nb.mp4,0\nc.mp4,3\n")
        with pytest.raises(InputError, match="may join several labels"):
            load_dataset(tmp_path / "m.csv")


def test_a_name_without_an_ending_finds_its_video(tmp_path):
    touch(tmp_path, "videos/x1.mp4", "videos/x2.webm")
    (tmp_path / "m.csv").write_text("label,youtube_id,time_start,time_end\nsit,x1,0,2\nwalk,x2,5,7\n")
    clips = load_dataset(tmp_path / "m.csv", media=tmp_path / "videos").clips
    assert [clip.url.rpartition("/")[2] for clip in clips] == ["x1.mp4", "x2.webm"]


def test_columns_that_describe_a_recording_travel_with_its_clips(tmp_path):
    rows = "a.npy,sit,0,1,ann,lean,dark,60\na.npy,run,1,2,ann,,blurred,60\nb.npy,sit,0,1,bo,Fat,,25\n"
    expected = [(("group", "ann"), ("diet", "lean"), ("fps", "60"))] * 2
    expected.append((("group", "bo"), ("diet", "Fat"), ("fps", "25")))
    clips = load(tmp_path, f"path,label,start,end,group,Diet,remark,fps\n{rows}").clips
    assert [clip.columns for clip in clips] == expected and [clip.fps for clip in clips] == [60, 60, 25]
    assert [clip.columns for clip in find_clips([f"{tmp_path}/clips.csv"], "skeleton")] == expected
    assert load(tmp_path, "path,predicted,probability,score:sit\na.mp4,sit,0.9,2\n").clips[0].columns == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,alku,loppu,label\na.mp4,0,1,sit\nb.mp4,2,4,run\n", "'alku' and 'loppu' could be the start"),
        ("path,label,Time (s)\na.mp4,fall,3.5\nb.mp4,fall,8\n", "could say when each bout happens"),
        ("path,label,aika\na.mp4,fall,0:03-0:05\n", "'aika' could say when"),
        ("path,label\na.mp4,sit\na.mp4,run\n", "line 2: a.mp4 has several labels but no times"),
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
    dataset = load(tmp_path, f"path,label,start,end,person\n{rows}")
    spans = {key[1]: [(part.start, part.end) for part in parts] for key, parts in dataset.annotated_parts.items()}
    assert (dataset.task, spans) == ("segment", {"0": [(20, 30), (1, 2)], "1": [(20, 30), (5, 9)]})
    assert [clip.labels for clip in load_dataset(tmp_path / "clips.csv", task="classify").clips] == [("sit",)]


def test_only_the_suggested_stretches_count_as_watched(tmp_path):
    (tmp_path / "m.csv").write_text("path,label,probability,start,end\na.mp4,sit,0.4,1,2\na.mp4,background,0.5,7,8\n")
    (parts,) = load_dataset(tmp_path / "m.csv", task="segment").annotated_parts.values()
    assert parts == [Stretch(1, 2, "seconds"), Stretch(7, 8, "seconds")]


@pytest.mark.parametrize("line", ["{},{}", '"{}";"{}"', "{}, {},", "{}\t{}"])
def test_a_list_without_a_header_may_have_any_separator(tmp_path, line):
    clips = load(tmp_path, line.format("a b.mp4", "sit down") + "\n,\n" + line.format("c.mp4", "1")).clips
    assert [(clip.path, *clip.labels) for clip in clips] == [("a b.mp4", "sit down"), ("c.mp4", "1")]


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_a_workbook_is_read_as_its_table(tmp_path):
    rows = [
        ["path", "label", "group", "start", "end"],
        ["run/é.mp4", "走る", "ann", 1.5, datetime.time(0, 1, 2)],
        ["sit/b.mp4", "sit down", "bo", 0, datetime.timedelta(seconds=2.25)],
        ["sit/c.mp4", "sit down", "bo"],
    ]
    path = write_workbook(tmp_path / "clips.xlsx", notes=[["Filmed in May"]], clips=rows)
    assert load_dataset(path).clips == load(tmp_path, CLEAN).clips
    with pytest.raises(InputError, match="on the sheets 'ann' and 'bo'"):
        load_dataset(write_workbook(path, ann=rows, bo=rows))
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match=r"clips\.xlsx cannot be read as a workbook"):
        load_dataset(path)
