"""Manifests as people have them."""

import datetime
import unicodedata

import pytest

from hardist import InputError
from hardist.core.clips import Stretch
from hardist.datasets.files import locate
from hardist.datasets.inputs import find_clips
from hardist.datasets.loading import load_dataset
from hardist.results import csv_text
from tests.input_files import load_manifest
from tests.support import touch, write_workbook

CLEAN = "path,label,group,start,end\nrun/é.mp4,走る,ann,1.5,62\nsit/b.mp4,sit down,bo,0,2.25\nsit/c.mp4,sit down,bo,,\n"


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
    assert [(clip.url, clip.labels, clip.group, clip.stretch) for clip in load_manifest(tmp_path, text).clips] == [
        (f"{tmp_path}/run/é.mp4", ("走る",), "ann", Stretch(1.5, 62, "seconds")),
        (f"{tmp_path}/sit/b.mp4", ("sit down",), "bo", Stretch(0, 2.25, "seconds")),
        (f"{tmp_path}/sit/c.mp4", ("sit down",), "bo", Stretch()),
    ]


def test_merged_spellings_are_told(tmp_path):
    dataset = load_manifest(tmp_path, "path,label\na.mp4,wave\nb.mp4,wave\nc.mp4,Wave\n")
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
        load_manifest(tmp_path, text)
    assert "clips.csv" in str(raised.value)


def test_split_wins_over_fold_and_several_labels_allow_none(tmp_path):
    dataset = load_manifest(
        tmp_path, "path,label,split,fold\na.mp4,run | sit,Train,1\nb.mp4,,TEST,2\nc.mp4,sit,train,2\n"
    )
    assert dataset.multilabel and [clip.labels for clip in dataset.clips] == [("run", "sit"), (), ("sit",)]
    assert [(fold.train, fold.test) for fold in dataset.folds] == [((0, 2), (1,))]


def test_passwords_and_signatures_in_urls_stay_out_of_paths(tmp_path):
    (clip,) = load_manifest(tmp_path, "path,label\nhttps://me:secret@example.org/a.mp4?Signature=secret,run\n").clips
    assert clip.path == "https://example.org/a.mp4"


def test_paths_are_found_whatever_their_case_and_accents(tmp_path):
    touch(tmp_path, unicodedata.normalize("NFD", "Café/Über.MP4"), "x/a.mp4", "x/A.mp4")
    (tmp_path / "empty.mp4").touch()
    found, failures = locate(
        load_manifest(tmp_path, "path,label\ncafé/über.mp4,a\nx/a.MP4,a\nno/no.mp4,a\nempty.mp4,a\n").clips
    )
    assert found[0].url == unicodedata.normalize("NFD", f"{tmp_path}/Café/Über.MP4")
    assert [failure.reason[:11] for failure in failures] == ["it could be", "there is no", "it is empty"]


def test_one_person_spelt_several_ways_is_one_group(tmp_path):
    groups = ["Subject 1", "subject_01", "SUBJECT-1", "Subject 10", "1.05", "1.5", "1 12", "11 2"]
    dataset = load_manifest(
        tmp_path, "path,label,group\n" + "".join(f"{n}.mp4,run,{g}\n" for n, g in enumerate(groups))
    )
    assert [clip.group for clip in dataset.clips] == ["Subject 1"] * 3 + groups[3:]


def test_a_note_may_have_several_lines_and_name_people_who_stay_on_one_side(tmp_path):
    text = 'path,label,split,subject,notes\na.mp4,run,train,ann,"dark,\nand blurry"\nb.mp4,run,test,bo,\n'
    assert len(load_manifest(tmp_path, text).clips) == 2


@pytest.mark.parametrize("both", ["sit;drink", '"drink, sit"', "\"['sit', 'drink']\"", "sit|drink"])
def test_lists_of_labels_are_not_new_classes(tmp_path, both):
    dataset = load_manifest(tmp_path, f"path,label\na.mp4,sit\nb.mp4,drink\nc.mp4,{both}\n")
    assert dataset.multilabel and set(dataset.clips[2].labels) == {"sit", "drink"}


def test_a_comma_may_be_part_of_a_class(tmp_path):
    dataset = load_manifest(tmp_path, 'path,label\na.mp4,"walk, fast"\nb.mp4,"walk, slow"\nc.mp4,sit down\nd.mp4,sit\n')
    assert [clip.labels for clip in dataset.clips] == [("walk, fast",), ("walk, slow",), ("sit down",), ("sit",)]


def test_a_bare_list_of_paths_and_numbers(tmp_path):
    clips = load_manifest(tmp_path, "clip one.mp4 0\r\nclip two.mp4 1 12\r\n").clips
    assert [(clip.path, clip.labels) for clip in clips] == [("clip one.mp4", ("0",)), ("clip two.mp4", ("1", "12"))]


@pytest.mark.parametrize(("sides", "test"), [("train val val", (1, 2)), ("train val test", (2,))])
def test_validation_clips_are_scored_unless_there_are_test_clips(tmp_path, sides, test):
    rows = "".join(f"{number}.mp4,run,{side}\n" for number, side in enumerate(sides.split()))
    (fold,) = load_manifest(tmp_path, f"path,label,split\n{rows}").folds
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
    predicted = load_manifest(tmp_path, "path,predicted,probability,familiar\na.mp4,run,0.9,true\nblack.mp4,,,\n")
    assert (predicted.task, [clip.path for clip in predicted.clips]) == ("classify", ["a.mp4"])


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
    clips = load_manifest(tmp_path, f"path,{columns},label\n" + "".join(f"{row},run\n" for row in rows.split())).clips
    assert ([clip.person for clip in clips], [clip.group for clip in clips]) == (people, groups)


def test_a_manifest_s_files_are_found_under_media(tmp_path):
    touch(tmp_path, "moved/day1/a.mp4", "moved/day2/a.mp4")
    (tmp_path / "clips.csv").write_text("path,label\nD:\\old\\day2\\a.mp4,run\n")
    assert load_dataset(tmp_path / "clips.csv", media=tmp_path / "moved").clips[0].url == f"{tmp_path}/moved/day2/a.mp4"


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
    clips = load_manifest(tmp_path, f"path,label,start,end,group,Diet,remark,fps\n{rows}").clips
    assert [clip.columns for clip in clips] == expected and [clip.fps for clip in clips] == [60, 60, 25]
    assert [clip.columns for clip in find_clips([f"{tmp_path}/clips.csv"], "skeleton")] == expected
    assert load_manifest(tmp_path, "path,predicted,probability,score:sit\na.mp4,sit,0.9,2\n").clips[0].columns == ()


@pytest.mark.parametrize("line", ["{},{}", '"{}";"{}"', "{}, {},", "{}\t{}"])
def test_a_list_without_a_header_may_have_any_separator(tmp_path, line):
    clips = load_manifest(tmp_path, line.format("a b.mp4", "sit down") + "\n,\n" + line.format("c.mp4", "1")).clips
    assert [(clip.path, *clip.labels) for clip in clips] == [("a b.mp4", "sit down"), ("c.mp4", "1")]


def test_a_workbook_is_read_as_its_table(tmp_path):
    rows = [
        ["path", "label", "group", "start", "end"],
        ["run/é.mp4", "走る", "ann", 1.5, datetime.time(0, 1, 2)],
        ["sit/b.mp4", "sit down", "bo", 0, datetime.timedelta(seconds=2.25)],
        ["sit/c.mp4", "sit down", "bo"],
    ]
    path = write_workbook(tmp_path / "clips.xlsx", notes=[["Filmed in May"]], clips=rows)
    assert load_dataset(path).clips == load_manifest(tmp_path, CLEAN).clips
    with pytest.raises(InputError, match="on the sheets 'ann' and 'bo'"):
        load_dataset(write_workbook(path, ann=rows, bo=rows))
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match=r"clips\.xlsx cannot be read as a workbook"):
        load_dataset(path)


def test_a_column_that_says_who_was_filmed_is_the_unit_of_a_comparison(tmp_path):
    (tmp_path / "list.csv").write_text("path,Mouse ID\na.mp4,m1\nb.mp4,m1\nc.mp4,m2\nd.mp4,m3\n")
    found = find_clips([f"{tmp_path}/list.csv"], "video")
    assert [dict(clip.columns)["group"] for clip in found] == ["m1", "m1", "m2", "m3"]


def test_a_file_in_two_spellings_is_one_recording(tmp_path):
    touch(tmp_path, "cage1.mp4")
    clips = load_manifest(tmp_path, "path,label,start,end\ncage1.mp4,sit,1,2\nCage1.MP4,run,3,4\n").clips
    assert clips[0].recording == clips[1].recording


def test_two_recordings_of_one_name_never_become_one_under_media(tmp_path):
    touch(tmp_path, "moved/day1/a.mp4")
    with pytest.raises(InputError, match=r"line 3: day1/a\.mp4 and day2/a\.mp4 would both be"):
        load_manifest(
            tmp_path, "path,label,start,end\nday1/a.mp4,sit,1,2\nday2/a.mp4,run,3,4", media=tmp_path / "moved"
        )


def test_a_conditions_table_may_name_its_pose_files_and_people_in_other_words(tmp_path):
    (tmp_path / "list.csv").write_text('File name,person,dose\na.npy,ann,1\nb.npy,bo,"1,000"\n')
    (tmp_path / "pose.csv").write_text("video,frame,x0,y0,x1,y1\na,0,1,2,3,4\n")
    found = find_clips([f"{tmp_path}/list.csv", f"{tmp_path}/pose.csv"], "skeleton")
    expected = [{"group": "ann", "dose": "1"}, {"group": "bo", "dose": "1,000"}, {}]
    assert [dict(clip.columns) for clip in found] == expected
