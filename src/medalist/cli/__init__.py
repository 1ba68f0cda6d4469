"""The command line. Each command imports what it needs when it runs, so `--help` is instant."""

import io
import os
import sys

from medalist.errors import InputError, MedalistError
from medalist.interrupts import signals_as_interrupts
from medalist.terminal import printable


def main() -> None:
    # This process only blends; a thread pool spinning here would take cores from the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows would otherwise have a code page that lacks most scripts.
        sys.stdout.reconfigure(encoding="utf-8")
    from medalist.cli.commands import app

    try:
        with signals_as_interrupts():
            app(_with_bare_flags_filled(sys.argv[1:]), prog_name="medalist")
    except (MedalistError, OSError) as error:
        print(printable(f"medalist: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _with_bare_flags_filled(words: list[str]) -> list[str]:
    """Typer has no options whose value is optional, so a bare `--pretrained` is given the empty one."""
    following = [*words[1:], "--"]
    return [
        "--pretrained=" if word == "--pretrained" and after.startswith("--") else word
        for word, after in zip(words, following, strict=False)
    ]
