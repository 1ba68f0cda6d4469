import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from contests import medalist_command

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
BLOCK = re.compile(r"(?:Save this as `(?P<file>[^`]+)`:\s+)?```(?P<language>\w+)\n(?P<text>.*?)```", re.DOTALL)


@pytest.mark.slow
def test_every_step_of_the_tutorial_works(tmp_path):
    printed = ""
    for block in BLOCK.finditer(TUTORIAL.read_text("utf-8")):
        if block["file"]:
            (tmp_path / block["file"]).write_text(block["text"])
        elif block["language"] == "python":
            # Piped in, as in a notebook: there is no file, and no guard on __main__.
            subprocess.run([sys.executable], input=block["text"], text=True, cwd=tmp_path, check=True)
        else:
            for line in block["text"].splitlines():
                result = medalist_command(*shlex.split(line)[1:], cwd=tmp_path)
                assert result.returncode == 0, f"{line}\n{result.stderr}"
                printed += result.stdout
    assert "A GUESS" in printed
    assert "of 1 pairs in the leaderboard's order" in printed
    assert "identical to" in printed
    assert (tmp_path / "runs" / "team" / "report.html").exists()
