"""Locates fastText model files. Known models are downloaded from their publishers into the user's cache."""

import logging
import os
import shutil
from pathlib import Path

from vernacorpus_core.errors import UserError

logger = logging.getLogger(__name__)

_GLOTLID = ("cis-lmu/glotlid", "model_v3.bin")
_LID176_URL = "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin"
_TIMEOUT_SECONDS = 60
# The first four bytes of every fastText model.
_MAGIC = (793712314).to_bytes(4, "little")


def get_model_path(name: str) -> Path:
    """Return the local file for `name`, which is glotlid, lid176 or a path. Download the model if necessary."""
    if name not in _DOWNLOADABLE_MODELS:
        return _validate_model_file(Path(name))
    title, download_model = _DOWNLOADABLE_MODELS[name]
    try:
        return _validate_model_file(download_model())
    except Exception as error:  # The hub's client raises errors of several libraries.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"{title} could not be fetched ({cause}). Download it elsewhere, and set `langid:` to the file's path."
        ) from None


def get_model_title(name: str) -> str:
    return _DOWNLOADABLE_MODELS[name][0] if name in _DOWNLOADABLE_MODELS else f"the fastText model {name}"


def _validate_model_file(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            magic = file.read(len(_MAGIC))
    except OSError as error:
        raise UserError(
            f"langid: cannot read {path} ({error.strerror}). Use auto, builtin, glotlid, lid176 or a model's path."
        ) from None
    if magic != _MAGIC:
        raise UserError(f"langid: {path} is not a fastText model. Give the path of a .bin or .ftz file.")
    return path


def _download_glotlid() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached_path := try_to_load_from_cache(*_GLOTLID), str):
        return Path(cached_path)
    logger.info("Fetching GlotLID (1.7 GB) from its publisher")
    return Path(hf_hub_download(*_GLOTLID))


def _download_lid176() -> Path:
    from urllib.request import urlopen

    import filelock
    import platformdirs

    path = platformdirs.user_cache_path("vernacorpus", ensure_exists=True) / "lid.176.bin"
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            logger.info("Fetching lid.176 (126 MB) from its publisher")
            partial_path = path.with_suffix(".part")
            url = os.environ.get("VERNACORPUS_LID176_URL", _LID176_URL)
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, partial_path.open("wb") as file:
                shutil.copyfileobj(response, file)
                if response.length:
                    raise OSError("the download is incomplete")
            _validate_model_file(partial_path).replace(path)
    return path


_DOWNLOADABLE_MODELS = {"glotlid": ("GlotLID", _download_glotlid), "lid176": ("lid.176", _download_lid176)}
