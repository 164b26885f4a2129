"""Finds a model's files, and says what it is about to download."""

import contextlib
import logging
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_url, snapshot_download

from amicus.errors import InputError

log = logging.getLogger("amicus")

_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]


def on_disk(name: str) -> Path | None:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    with contextlib.suppress(OSError, ValueError):
        cached = Path(snapshot_download(name, local_files_only=True, allow_patterns=["config.json"]))
        return cached if _is_whole(cached) else None
    return None


def fetch(name: str) -> Path:
    """The folder of a model, given as a folder or by its hub name. A cached model needs no network."""
    if folder := on_disk(name):
        return folder
    try:
        listed = HfApi().model_info(name).siblings or []
        files = [file.rfilename for file in listed if "/" not in file.rfilename]
        weights = [pattern for pattern in _WEIGHTS if any(fnmatch(file, pattern) for file in files)][:1]
        wanted = [file for file in files if any(fnmatch(file, pattern) for pattern in _SETTINGS + weights)]
        # Asked file by file, since a mirror of the hub may list no sizes.
        size = sum(get_hf_file_metadata(hf_hub_url(name, file)).size or 0 for file in wanted)
        log.warning("Downloading %s (%.0f MB) from the Hugging Face hub.", name, size / 1e6)
        return Path(snapshot_download(name, allow_patterns=wanted))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"'{name}' is not a folder, and the model hub did not provide it: {cause}"
        ) from error


def _is_whole(folder: Path) -> bool:
    """Whether a cached model has all its files, which an interrupted download does not."""
    weights = [path.name for pattern in _WEIGHTS for path in folder.glob(pattern)]
    shards = int(Path(weights[0]).stem.partition("-of-")[2] or 1) if weights else 1
    has_vocabulary = any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))
    return len(weights) >= shards and has_vocabulary and (folder / "config.json").exists()
