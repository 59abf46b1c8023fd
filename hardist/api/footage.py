"""Footage without labels: name classes in words, search it, and choose what to label."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import Unpack

from hardist.api.applying import Format, applying
from hardist.api.options import Options, Place, Places, paths_of, requested
from hardist.core.clips import Kind
from hardist.datasets.files import ClipFile
from hardist.datasets.folders import kind_of
from hardist.datasets.inputs import find_annotated_parts
from hardist.errors import InputError
from hardist.errors import suggest as did_you_mean
from hardist.methods.base import Method
from hardist.methods.registry import create_method, kinds_taken, pin_settings
from hardist.pipeline.apply import find_inputs
from hardist.pipeline.job import Job, check_settings
from hardist.pipeline.session import Cluster, open_session
from hardist.pipeline.survey import locate_some
from hardist.results import Table
from hardist.searching.queries import find_examples
from hardist.searching.search import Queries
from hardist.searching.search import search as search_files
from hardist.searching.similarity import require_vectors
from hardist.searching.windows import distinct

_EXAMPLE_METHODS: dict[Kind, str] = {"video": "embed", "skeleton": "pose"}


def zero_shot(classes: Iterable[str], *, out: Place, **options: Unpack[Options]) -> Table:
    """Make a model from the names of its classes alone. Its probabilities are not calibrated.

    Parameters
    ----------
    classes : two or more names in English, or "NAME=WORDS" where other words describe the class better.
    out : where to save it. That is then the `model` of `predict`, `segment`, `evaluate` and `suggest`.

    Returns
    -------
    A row for each class, with its `class` and its `words`.

    Examples
    --------
    >>> hardist.zero_shot(["climb stairs", "fall=a person falls to the floor"], out="models/named")
    >>> hardist.predict("models/named", "new-clips")
    """
    from hardist.searching.zero_shot import named_phrases, save_zero_shot, zero_shot_model

    phrases = named_phrases([classes] if isinstance(classes, str) else list(classes))
    with requested(options) as (job, _, progress):
        with progress.stage("network"):
            model = zero_shot_model(pin_settings(_method(job, "zero-shot", "video"), lambda *_: ()), phrases)
        # A few names are no work for a cluster.
        with open_session(job, os.fspath(out), Cluster(), progress, [], brief=True) as session:
            save_zero_shot(session, model, phrases)
    return Table(["class", "words"], [list(pair) for pair in phrases.items()], [])


def search(
    inputs: Places,
    *,
    out: Place,
    text: str | Iterable[str] = (),
    like: Places = (),
    top: int = 20,
    method: str | None = None,
    format: Format | None = None,
    **options: Unpack[Options],
) -> Table:
    """Find the stretches of clips or long recordings that best match some words, or an example.

    Parameters
    ----------
    inputs : files, folders and manifests.
    out : where to keep the features and write `search.csv` and `report.html`. Further searches there are quick.
    text : one query in English, or several. They need video.
    like : one example, or several. Each is a file, a stretch such as "a.mp4[12s:15s]", or a manifest of them.
    top : the most hits for each query.
    method : what examples are compared by. By default "embed" for video, and "pose" for skeletons.
    format : "parquet" writes `search.parquet`.

    Returns
    -------
    The `query`, `path`, `start`, `end` and `score` of each hit, best first within each query. Times are in seconds.

    Examples
    --------
    >>> hardist.search("footage", text="pouring a drink", top=10, out="runs/search")
    """
    texts = list(dict.fromkeys(" ".join(words.split()) for words in ([text] if isinstance(text, str) else text)))
    places = paths_of(like)
    if not (texts or places) or "" in texts:
        raise InputError('Say what to look for, with --text "some words" or --like CLIP.')
    _check_count("top", top)
    with requested(options, method=method, format=format) as (job, cluster, progress):
        name = next((variant.method for variant in job.variants if variant.method), None)
        kinds: list[Kind] = ["video"] if texts else kinds_taken(name) if name else list(_EXAMPLE_METHODS)
        examples = find_examples(places, kinds)
        kind = "video" if texts else kind_of(examples[0].url, examples[0].folder)
        found, missing = locate_some(find_inputs(paths_of(inputs), [kind]))
        files = distinct(list(found.values()))
        _check_kind([*examples, *files.values()], kind, "--text" if texts else f"--like {examples[0].clip.name}")

        by_example = _method(job, name or _EXAMPLE_METHODS[kind], kind) if examples else None
        for part in by_example.inputs if by_example else ():
            require_vectors(create_method(part, job.settings, kind))
        queries = Queries(texts, _method(job, "zero-shot", kind) if texts else None, examples, by_example)
        with open_session(job, os.fspath(out), cluster, progress, list(files.values())) as session:
            return search_files(session, files, missing, queries, top)


def suggest(
    model: Place,
    inputs: Places,
    *,
    out: Place,
    count: int | None = None,
    minutes: float | None = None,
    export: str | None = None,
    format: Format | None = None,
    **options: Unpack[Options],
) -> Table:
    """Choose the clips, or stretches of long recordings, that are most worth labelling next.

    Parameters
    ----------
    model : a saved model, or a run's `out` for its best one.
    inputs : files, folders and manifests.
    out : where to keep the features and write `suggestions.csv` and `report.html`.
    count : how many clips or stretches to choose.
    minutes : in place of `count`, how many minutes of recordings to choose.
    export : "boris", "elan" or "label-studio" also writes them to `export/` as that tool's files.
    format : "parquet" writes `suggestions.parquet`.

    Returns
    -------
    A manifest, the most useful first: `path`, the model's guess as `label`, its `probability`, and any stretch.
    With `minutes` or a model of timelines, each stretch is a row labelled "annotated", followed by the bouts in it.
    What the model was trained on, or a manifest among the `inputs` marks as annotated, is then left out.

    Examples
    --------
    >>> hardist.suggest("runs/first", "footage", minutes=5, out="runs/next", export="elan")
    """
    from hardist.io.annotations import TOOLS
    from hardist.searching.suggest import suggest_clips

    if (count is None) == (minutes is None):
        raise InputError("Say how much to suggest, with one of --minutes M (of recordings) and --count N (of clips).")
    if count is not None:
        _check_count("count", count)
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"`minutes` is {minutes:g}. Give a number above 0.")
    if export is not None and export not in TOOLS:
        raise InputError(f"Unknown annotation tool {export!r}. {did_you_mean(export, TOOLS)}")
    places = paths_of(inputs)
    with applying(model, places, out, options, format) as (session, loaded, clips):
        if count is not None and loaded.card.task != "segment":
            return suggest_clips(session, loaded, clips, count, export)
        from hardist.searching.suggest_timelines import Request, suggest_stretches

        marked = find_annotated_parts(places, loaded.method.kind)
        return suggest_stretches(session, loaded, clips, marked, Request(count, minutes, export), os.fspath(model))


def _method(job: Job, name: str, kind: Kind) -> Method:
    method = create_method(name, job.settings, kind)
    check_settings(job.settings, method.sections)
    return method


def _check_count(name: str, count: int) -> None:
    if count < 1:
        raise InputError(f"`{name}` is {count}. Give a whole number from 1.")


def _check_kind(files: Sequence[ClipFile], kind: Kind, query: str) -> None:
    for file in files:
        file_kind = kind_of(file.url, file.folder)
        if file_kind != kind:
            raise InputError(
                f"{file.clip.path} is {file_kind} data, and {query} searches {kind} data. "
                "Search videos by words or by a video, and pose files by a pose file."
            )
