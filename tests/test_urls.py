"""What is shown of a URL, and what identifies it."""

import json

import pytest

import hardist
from hardist.io import storage

SIGNED = "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=SECRET%2F2026&X-Amz-Expires=60&X-Amz-Signature=SECRET"
URLS = {
    "s3://SECRET:SECRET@bucket/a.mp4": "s3://bucket/a.mp4",
    "s3://SECRET:SECRET/SECRET+SECRET@bucket/a.mp4": "s3://bucket/a.mp4",
    "s3://SECRET:12/SECRET@SECRET/SECRET@bucket/a.mp4": "s3://bucket/a.mp4",
    "https://SECRET@host/a.mp4": "https://host/a.mp4",
    "https://ann:SECRET SECRET@host/a.mp4": "https://host/a.mp4",
    "https://ann:SECRET\"SECRET'SECRET@SECRET@host:8/a.mp4": "https://host:8/a.mp4",
    "https://ann:SECRET/SECRET?SECRET@host/a.mp4": "https://host/a.mp4",
    f"https://host/a.mp4?{SIGNED}": "https://host/a.mp4",
    f'HTTPS://host/Ann\'s "best" clip.mp4?{SIGNED}': 'HTTPS://host/Ann\'s "best" clip.mp4',
    "https://host/a.mp4?token=SECRET'SECRET\"SECRET": "https://host/a.mp4",
    "https://host/a.mp4?sv=2024&se=2026-01-01T00:00Z&sp=r&sig=SECRET/SECRET%3D": "https://host/a.mp4",
    "https://host/get?name=Ann's first&token=SECRET": "https://host/get?name=Ann's first",
    "https://host/a.mp4#access_token=SECRET": "https://host/a.mp4",
}


@pytest.mark.parametrize(("url", "shown"), URLS.items())
def test_secrets_are_taken_from_a_url_and_from_text_around_it(url, shown):
    assert storage.public(url) == shown
    for text in ("No file {}. Is it there?", "{} is empty.", "Tried '{}', then gave up"):
        assert storage.public(text.format(url)) == text.format(shown)
    cleaned = storage.public(json.dumps({"data": url, "note": "why?a=b", "by": "ann@host"}))
    assert json.loads(cleaned) == {"data": shown, "note": "why?a=b", "by": "ann@host"}


def test_the_last_secret_of_a_lone_url_may_hold_spaces():
    assert storage.public("https://host/a.mp4?token=SECRET SECRET") == "https://host/a.mp4"


@pytest.mark.parametrize(
    "text",
    [
        "s3://bucket/ann@home/a?b.mp4",
        "s3://arn:aws:s3:us-east-1:1:accesspoint/name/ann@home.mp4",
        "tcp://127.0.0.1:8786: ask ann@host",
        "http://[::1]:80/ann@home.mp4",
        "https://host/a.mp4 is empty. Did you mean 'b'? Or c?",
        "https://host/get?id=7[10:50]",
        "/data/what?.mp4",
    ],
)
def test_text_without_secrets_is_left_alone(text):
    assert storage.public(text) == text


@pytest.mark.parametrize("pattern", ["get?id={}", "a.mp4?take={}", "download?token={}", "get.php?token={}", "get?{}"])
def test_urls_that_differ_in_their_query_stay_apart_however_they_are_signed(pattern):
    def forms(which, signature):
        url = f"https://host/{pattern.format(which)}&Expires={signature}&Signature={signature}"
        return storage.public(url), storage.unsigned(url)

    assert forms("first", 1) == forms("first", 2)
    assert not set(forms("first", 1)) & set(forms("second", 1))
    shown, _ = forms("first", 1)
    assert storage.public(shown) == shown
    assert ("first" in shown) == ("id=" in pattern)


def test_a_key_in_an_s3_url_is_refused_without_being_repeated():
    with pytest.raises(hardist.InputError, match=r"^s3://bucket/a\.csv was given with a key.*AWS_ACCESS_KEY_ID"):
        storage.absolute("s3://KEY:SECRET/SECRET@bucket/a.csv")
    assert storage.absolute("s3://bucket/ann@home/") == "s3://bucket/ann@home"


def test_a_query_is_no_part_of_the_path():
    url = "https://host/set/clips.csv?sig=a//b/"
    assert storage.absolute(url) == url
    assert storage.basename(url) == "clips.csv"
    assert storage.join(storage.parent(url), "../a.mp4?sig=c//d") == "https://host/a.mp4?sig=c//d"
