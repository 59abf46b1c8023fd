"""Where a pretrained model's files are, and which version of them: a commit on huggingface.co, or a folder's digest."""

import hashlib
import json
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from hardist.core.digest import digest
from hardist.errors import InputError
from hardist.io import storage

PREPROCESSING_FILES = ("processor_config.json", "preprocessor_config.json", "video_preprocessor_config.json")
_NETWORK_FILES = ("config.json", "model*.safetensors", "model.safetensors.index.json")
_FILES = (*_NETWORK_FILES, *PREPROCESSING_FILES, "tokenizer.json", "tokenizer_config.json")
"""All that is ever fetched: no code and no pickles."""
_VERSION_1_FILES = (*_NETWORK_FILES, "preprocessor_config.json")
"""What the digest covers in models of format version 1."""


def require_extra() -> None:
    """Explain how to install the networks' libraries if they are absent, without the seconds that an import takes."""
    if not all(map(find_spec, ("torch", "transformers", "PIL", "openvino"))):
        raise InputError('The method "embed" needs an extra. In your clone of hardist, run: pip install ".[embed]"')


def find_weights(model: str, revision: str, setting: str = "embed.model") -> tuple[Path, str]:
    """Find the local folder of `model`, downloaded if need be, and its exact revision.

    An empty `revision` is the latest. `setting` is what named the model, for messages.
    """
    folder = Path(model).expanduser()
    if folder.is_dir():
        _check(folder, model, setting)
        actual = _folder_digest(folder, _FILES)
        if revision not in ("", actual) and revision != _folder_digest(folder, _VERSION_1_FILES):
            raise InputError(f"The files in {model} are not those of revision {revision}. Restore them, or train anew.")
        return folder, revision or actual
    folder = _download(model, revision, setting)
    _check(folder, model, setting)
    return folder, folder.name


def _download(model: str, revision: str, setting: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if model.startswith((".", "~")) or Path(model).is_absolute():
        raise InputError(f"There is no folder {model}. Set {setting} to where the pretrained model is on this machine.")
    disable_progress_bars()
    try:
        return Path(snapshot_download(model, revision=revision or None, allow_patterns=list(_FILES)))
    except Exception as error:  # A download that breaks off raises the error of whichever library carried it.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{model} is not a folder, and cannot be fetched from huggingface.co ({storage.public(cause)}). "
            f"Check {setting} and its revision, or download the model elsewhere and give its folder."
        ) from None


def _check(folder: Path, model: str, setting: str) -> None:
    for patterns in ["config.json"], PREPROCESSING_FILES, ["model*.safetensors"]:
        if not any(path for pattern in patterns for path in folder.glob(pattern)):
            raise InputError(
                f"{model} has no {' or '.join(patterns)}. "
                f"Set {setting} to a model for transformers, with its weights as safetensors."
            )
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (TypeError, ValueError):
        raise InputError(f"The config.json of {model} is damaged. Download the model again.") from None
    # Quantised layers run on kernels that transformers downloads.
    if "quantization_config" in config:
        raise InputError(f"{model} is quantised. Set {setting} to the model that it was made from.")


def _folder_digest(folder: Path, patterns: Sequence[str]) -> str:
    hashes = {}
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return f"files-{digest(hashes)}"
