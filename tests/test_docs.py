"""The manual's examples are run, its links are followed, and its tables of settings are those of the code.

`python -m tests.test_docs` rewrites those tables.
"""

import json
import re
import shlex
import shutil
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
from click.testing import CliRunner

from hardist.cli import cli
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.datasets.manifest import read_manifest
from hardist.engine import cluster
from hardist.pipeline.job import all_sections, check_settings, read_job
from hardist.readers.poses.layouts import load_layout
from tests.support import absolute_rows, metrics, read_csv, write_csv

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDE = ROOT / "docs/guide.md"
SETTINGS, MARK = ROOT / "docs/settings.md", "<!-- The tables below are generated. -->\n"
SMALLER = {
    "isa": ["--set", "isa.blocks=3000", "--set", "isa.steps=10", "--set", "isa.words=100"],
    "motion": ["--set", "motion.components=8", "--set", "motion.dimensions=12"],
}
SLOW_PAGES = {"cso", "isa", "methods", "mhi", "motion", "python", "stip", "timelines", "totals"}
by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def desk(videos, skeletons, client, tmp_path, monkeypatch):
    """A folder with the files that the examples name. They share one cluster, in place of starting one each."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster, "_local_client", lambda workers: nullcontext(client))
    monkeypatch.setattr("hardist.methods.registry._registered", {})
    monkeypatch.setattr("hardist.timelines.head.training._UPDATES", (100, 100))
    shutil.copytree(videos.parent, "my-clips")
    shutil.copytree(videos.parent / "wave", "new-clips")
    shutil.copytree(skeletons.parent, "my-poses")
    recordings = draw_skeletons(Path("my-recordings"), people=3, takes=1, actions=3, untrimmed=True)
    bouts = [row | {"diet": "lean" if row["group"] == "person1" else "fat"} for row in read_csv(recordings)]
    write_csv(recordings, bouts)
    write_csv("second-rater.csv", absolute_rows(recordings.resolve())[1:])
    Path("jobs").symlink_to(ROOT / "jobs")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] if page.stem in SLOW_PAGES else [])
        for page in PAGES
        if blocks(page) and page != GUIDE
    ],
)
def test_examples(page, desk):
    namespace = {"__name__": "__main__"}
    for language, text in blocks(page):
        if language == "python":
            exec(text, namespace)
        elif language == "toml":
            Path("example.toml").write_text(text)
            if "bones" in text:
                assert load_layout("example.toml").bones
            else:
                job = read_job("example.toml")
                for variant in job.variants:
                    check_settings(job.settings.updated(variant.settings), ())
        elif language == "csv":
            Path("example.csv").write_text(text)
            assert len(read_manifest(str(Path("example.csv").resolve())).clips) == text.count("\n") - 1
        for line in re.findall(r"^hardist (.*)", text, re.MULTILINE) if language == "sh" else ():
            command, *arguments = words = shlex.split(line, comments=True)
            if page.stem in ("footage", "people"):  # These need networks, and have tests of their own.
                cli.commands[command].make_context(command, arguments)
            else:
                _run(words + SMALLER.get(page.stem, []))


@pytest.mark.slow
def test_the_guide_from_start_to_end(desk, monkeypatch):
    """The drawn labels stand in for the reader. test_review.py presses the keys of the page."""
    monkeypatch.setattr("hardist.pipeline.demo.draw_videos", partial(draw_videos, size=(96, 72), actions=3))
    new, said = Path("tour/drawn-video-recordings/new").absolute(), {}
    for language, text in blocks(GUIDE):
        if language == "csv":
            Path("conditions.csv").write_text(text)
        for words in map(shlex.split, re.findall(r"^hardist (.*)", text, re.MULTILINE)):
            smaller = SMALLER["motion"] if words[0] == "run" else []
            said[words[0]] = result = CliRunner().invoke(cli, words + smaller, catch_exceptions=False)
            assert result.exit_code == 0, result.output
            if words[0] == "segment" and "run" not in said:
                checked = [min(read_csv("measured/segments.csv"), key=lambda row: float(row["probability"]))]
                _save_corrections("checked.csv", checked, new / "clips.csv")
            elif words[0] == "suggest":
                asked = [row for row in read_csv("next/suggestions.csv") if row["label"] == "annotated"]
                _save_corrections("watched.csv", asked, new / "clips.csv")

    assert "Ready to run" in said["check"].stdout
    assert asked and not any(_overlap(row, checked[0]) for row in asked)
    comparison = metrics(Path("tour"))["against_earlier"]
    assert comparison["finding"] in said["run"].stdout and comparison["compared"] >= 9 and comparison["score"] > 0.8
    assert {(row["first"], row["second"]) for row in read_csv("answer/comparison.csv")} == {("fat", "lean")}
    assert sum(int(row["bouts"]) for row in read_csv("answer/summary.csv")) == len(read_csv(new / "clips.csv"))


def _overlap(first, second):
    """The start and end of what two rows share, if anything."""
    start, end = max(float(first["start"]), float(second["start"])), min(float(first["end"]), float(second["end"]))
    return {"start": start, "end": end} if Path(first["path"]).samefile(second["path"]) and start < end else None


def _save_corrections(name, stretches, manifest):
    """Write what the page saves when these stretches have been put right."""
    truth = [
        {"path": row["path"], "label": row["label"]}
        | {edge: int(row[f"{edge}_frame"]) / float(row["fps"]) for edge in ("start", "end")}
        for row in absolute_rows(manifest)
    ]
    marks = [
        {"path": Path(row["path"]).absolute(), "label": "annotated", "start": row["start"], "end": row["end"]}
        for row in stretches
    ]
    write_csv(name, marks + [bout | shared for mark in marks for bout in truth if (shared := _overlap(mark, bout))])


def _run(words):
    """Commands on drawn data are run. Of those that need a download or a bucket, the options are checked."""
    command, *arguments = words
    options = cli.commands[command].make_context(command, list(arguments)).params
    place = options.get("data") or options.get("model") or options.get("inputs") or options.get("out")
    place = place[0] if isinstance(place, tuple) else place
    if command != "demo" and Path(place).exists() and "embed" not in (options.get("method") or ""):
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == 0 and result.stdout
    else:
        assert command == "demo" or "embed" in " ".join(words) or re.match("s3://|downloads/", place), place
        job = read_job(options.get("job"), options.get("settings"), options.get("method"))
        check_settings(job.settings, ())


@by_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_tables_of_settings_are_current():
    assert SETTINGS.read_text().partition(MARK)[2] == settings_tables(), "run `python -m tests.test_docs`"


def settings_tables():
    lines = []
    for name, section in all_sections().items():
        if not section.__module__.startswith("hardist."):
            continue
        lines += ["", f"### {name}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for key, field in section.model_fields.items():
            default = "" if field.default is None else f"`{json.dumps(field.default)}`"
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
            lines.append(f"| `{key}` | {default} | {field.description.replace('|', '/')}{listed} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    SETTINGS.write_text(SETTINGS.read_text().partition(MARK)[0] + MARK + settings_tables())
