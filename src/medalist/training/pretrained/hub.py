"""Pretrained models on the Hugging Face hub or in the user's folders. Nothing else in medalist fetches anything."""

import json
import shutil
from concurrent.futures import wait
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from medalist import storage
from medalist.errors import InputError
from medalist.interrupts import in_background
from medalist.registry import offered
from medalist.training.pretrained.choice import Encoder, Reads

WEIGHTS = ["model.safetensors", "model-*.safetensors"]
FILES = [*WEIGHTS, "*.json", "*.txt", "*.model"]
"""Weights, settings and vocabularies: no code and no pickle."""
VOCABULARIES = ["tokenizer.json", "vocab.*", "*.model"]
PICKLED_WEIGHTS = ["pytorch_model*.bin"]
"""Taken only from the user's own folder. transformers reads nothing but tensors from them."""
ANSWER_SECONDS = 3
CONVERTER = "SFconvertbot"
"""The hub's own account, which adds safetensors to an older model as a pull request."""


def describe(name: str) -> Encoder:
    """For a model that medalist does not know, this asks the hub for its description, but for no weights."""
    if known := next((encoder for encoder in offered(Encoder) if encoder.name == name), None):
        return known
    try:
        if folder := at_hand(name):
            size, licence = sum(path.stat().st_size for path in _weights_in(folder)), f"see {name}"
        else:
            name, folder, size, licence = _asked(name)
        return Encoder(name, reads(folder), round(size / 1e6), licence)
    except Exception as error:  # The hub's client raises its own, its transport's and the system's.
        raise InputError(
            f"--pretrained: cannot load {name!r}. Give a model's name on Hugging Face or, offline, a folder that "
            f"holds it. ({first_line(error)})"
        ) from error


def offers(name: str) -> bool:
    """Whether the hub answers for the model within a few seconds."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    # In a thread, as no timeout covers the look-up of a host's name.
    asking = in_background(lambda: get_hf_file_metadata(hf_hub_url(_full_name(name), "config.json")))
    return bool(wait([asking], ANSWER_SECONDS).done) and asking.exception() is None


def fetched(name: str) -> Path:
    """The folder that holds the model, downloaded if need be."""
    if folder := at_hand(name):
        return folder
    from huggingface_hub import HfApi, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def download(revision: str | None) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=FILES, ignore_patterns="*/*"))

    disable_progress_bars()
    name = _full_name(name)
    if _weights_in(folder := download(None)):
        return folder
    for request in HfApi().get_repo_discussions(name, author=CONVERTER, discussion_type="pull_request"):
        if _weights_in(folder := download(request.git_reference)):
            return folder
    raise InputError(f"--pretrained: {name} has no weights as safetensors. Download it yourself, and give its folder.")


def copy(name: str, folder: Path) -> None:
    """`folder` appears whole or not at all."""
    source = fetched(name)
    with storage.drafted(folder) as draft:
        for path in {*_matching(source, FILES), *_weights_in(source)}:
            shutil.copyfile(path, draft / path.name)


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def at_hand(name: str) -> Path | None:
    """The user's folder, or the model's in the hub's cache."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        cached = Path(
            snapshot_download(_full_name(name), allow_patterns=FILES, ignore_patterns="*/*", local_files_only=True)
        )
        # Another program may have fetched a text model without its vocabulary.
        is_whole = reads(cached) != "text" or _matching(cached, VOCABULARIES)
        return cached if is_whole and _matching(cached, WEIGHTS) else None
    return None


def _asked(name: str) -> tuple[str, Path, int, str]:
    """Its full name, a folder with its config.json, the bytes of its weights, and its licence."""
    from huggingface_hub import hf_hub_download, model_info

    info = model_info(name := _full_name(name), files_metadata=True, timeout=ANSWER_SECONDS)
    sizes = [
        sum(file.size or 0 for file in info.siblings or () if any(map(Path(file.rfilename).full_match, patterns)))
        for patterns in (WEIGHTS, PICKLED_WEIGHTS)
    ]
    licence = next((tag.partition(":")[2] for tag in info.tags or () if tag.startswith("license:")), f"see {name}")
    return name, Path(hf_hub_download(name, "config.json")).parent, sizes[0] or sizes[1], licence


def _full_name(name: str) -> str:
    """timm's own names, such as resnet18, stand for its repositories."""
    if "/" in name or not find_spec("timm"):
        return name
    from timm.models import get_pretrained_cfg

    settings = get_pretrained_cfg(name)
    return (settings and settings.hf_hub_id) or name


def _weights_in(folder: Path) -> list[Path]:
    return _matching(folder, WEIGHTS) or _matching(folder, PICKLED_WEIGHTS)


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def reads(folder: Path) -> Reads:
    config = json.loads((folder / "config.json").read_bytes())
    if config.keys() & {"num_mel_bins", "conv_stride"}:
        return "sound"
    # timm's configurations name an architecture.
    return "pictures" if config.keys() & {"architecture", "num_channels", "image_size", "vision_config"} else "text"
