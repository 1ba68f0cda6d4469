"""Loads a pretrained model, from the run's own copy where it has one."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from safetensors import SafetensorError

from medalist.errors import MedalistError
from medalist.training.pretrained import hub

ENCODERS = "encoders"
_COPIES: ContextVar[Path | None] = ContextVar("copies", default=None)


class UnusableEncoder(MedalistError):
    pass


def copy_in(run: Path, name: str) -> Path:
    """Where the run folder `run` keeps the model."""
    return run / ENCODERS / quote(name, safe="").replace(".", "%2E")


@contextmanager
def copies_of(run: Path) -> Iterator[None]:
    """In the block, a model's name means that run's copy of it."""
    token = _COPIES.set(run)
    try:
        yield
    finally:
        _COPIES.reset(token)


def folder_of(name: str) -> Path:
    run = _COPIES.get()
    return copy_in(run, name) if run and copy_in(run, name).exists() else hub.fetched(name)


def settings_of(name: str, file: str = "config.json") -> dict[str, Any]:
    """One of the model's JSON files; empty if it has no such file."""
    path = folder_of(name) / file
    return json.loads(path.read_bytes()) if path.exists() else {}


def load_model(name: str, **options: Any) -> Any:
    """In float32 and evaluation mode. `options` are those of `from_pretrained`."""
    import torch

    # With `use_kernels`, a model on a GPU would fetch compiled code from the hub and run it.
    options = {"dtype": torch.float32, "trust_remote_code": False, "use_kernels": False} | options
    with loading(name):
        return transformers().AutoModel.from_pretrained(folder_of(name), **options)


def short_attention() -> str | None:
    """The `attn_implementation` for a few hundred tokens at most. On a CPU, the plain one is quicker by a third."""
    from medalist.training.devices import on_cpu

    return "eager" if on_cpu() else None


def load_timm(name: str, **options: Any) -> Any:
    with loading(name):
        import timm

        return timm.create_model(f"local-dir:{folder_of(name)}", pretrained=True, **options)


def is_timm(name: str) -> bool:
    return "architecture" in settings_of(name)


def load_tokeniser(name: str) -> Any:
    with loading(name):
        tokeniser = transformers().AutoTokenizer.from_pretrained(folder_of(name), trust_remote_code=False)
        if len(tokeniser) <= len(tokeniser.all_special_ids) + 1:
            raise ValueError("it has no vocabulary; save its tokenizer in the same folder")
    tokeniser.pad_token = tokeniser.pad_token or tokeniser.eos_token
    return tokeniser


def check(name: str) -> None:
    """Raises `UnusableEncoder` unless all of it loads."""
    (load_timm if is_timm(name) else load_model)(name)
    if hub.reads(folder_of(name)) == "text":
        load_tokeniser(name)


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, ImportError, RuntimeError, SafetensorError) as error:
        remedy = ". A timm model needs the extra `pretrained`, with a torchvision built for this torch" * is_timm(name)
        raise UnusableEncoder(f"cannot load the pretrained model {name} ({hub.first_line(error)}){remedy}") from error


@cache
def transformers() -> Any:
    """The library, told that there is no torchvision: it needs none, and one built for another torch breaks it."""
    hidden = "torchvision" not in sys.modules
    if hidden:
        sys.modules["torchvision"] = None  # type: ignore[assignment]
    try:
        import transformers
        import transformers.modeling_utils

        transformers.utils.is_torchvision_available()  # It keeps the answer.
    finally:
        if hidden:
            del sys.modules["torchvision"]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
