"""ELAN's files."""

import pytest

from hardist.io.annotations import elan_text
from tests.input_files import TWO_BOUTS, bouts, eaf, load, told


def test_elan_tiers_and_the_media_s_origin(tmp_path):
    tiers = [
        ('TIER_ID="posture"', (0, 1500, "sit"), (1500, 1800, "")),
        ('TIER_ID="walk"', (2000, 63000, "")),
        ('TIER_ID="Comments"', (0, 500, "camera shakes")),
    ]
    dataset = load(tmp_path, "x.eaf", eaf(*tiers, media='MEDIA_URL="file:///x/a.mp4" TIME_ORIGIN="1000"'))
    assert bouts(dataset) == TWO_BOUTS
    assert "free text, which are passed over: Comments" in told(dataset)


def test_elan_tiers_that_share_values_name_their_actions(tmp_path):
    tiers = [('TIER_ID="arms"', (1000, 3000, "moving")), ('TIER_ID="head"', (4000, 5000, "moving"))]
    assert [clip.labels for clip in load(tmp_path, "x.eaf", eaf(*tiers)).clips] == [("arms moving",), ("head moving",)]


@pytest.mark.parametrize(
    "text",
    [
        '\n"#file:/x/a.mp4 -- offset: 0"\ndo\t\t1.0\t2.5\tsit\n\n"#file:/x/b.mp4 -- offset: 0"\ndo\t\t2.0\t3.0\trun\n',
        '\n"#a.eaf"\n"#C:/x/a.eaf"\nact\t\t1.0\t2.5\tsit\n\n"#b.eaf"\n"#C:/x/b.eaf"\nact\t\t2.0\t3.0\trun\n',
        "Anfangszeit - ss.msec\tEndzeit - ss.msec\tact\tDatei\n1.0\t2.5\tsit\ta.eaf\n2.0\t3.0\trun\tb.eaf\n",
        'Begin Time - msec,End Time - msec,act\n\n"#a.eaf"\n1000,2500,sit\n\n"#b.eaf"\n2000,3000,run\n',
    ],
)
def test_elan_s_text_export_of_several_files_keeps_them_apart(tmp_path, text):
    dataset = load(tmp_path, "all.txt", text, "a.mp4", "b.mp4")
    assert bouts(dataset) == [("a.mp4[1s:2.5s]", "sit"), ("b.mp4[2s:3s]", "run")]


def test_elan_spreads_slots_without_a_time(tmp_path):
    text = eaf(('TIER_ID="phase"', (1000, 0, "up"), (0, 3000, "down")))
    text = text.replace('"t1" TIME_VALUE="0"', '"t1"').replace('REF1="t2"', 'REF1="t1"')
    assert bouts(load(tmp_path, "x.eaf", text)) == [("a.mp4[1s:2s]", "up"), ("a.mp4[2s:3s]", "down")]


def test_only_a_header_makes_a_table_a_manifest(tmp_path):
    assert bouts(load(tmp_path, "a.txt", "Labels\t\t1.0\t2.5\tsit\nLabels\t\t3.0\t64.0\twalk\n")) == TWO_BOUTS
    manifest = "action\tstart\tend\tvideo\nsit\t1\t2.5\ta.mp4\nwalk\t3\t64\ta.mp4\n"
    assert bouts(load(tmp_path, "m.tsv", manifest)) == TWO_BOUTS
    assert not elan_text.recognises("subject,trial,time,nose_x,nose_y\nann,1,00:00:01.0,412.5,130.2\n")
