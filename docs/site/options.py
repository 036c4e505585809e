"""An MkDocs hook that appends each command's own help to the reference, so that no option can be missing."""

import re
import subprocess
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).parents[2] / "build/bin/lgm"


def _help(*command: str) -> str:
    return subprocess.run([PROGRAM, *command, "--help"], capture_output=True, text=True, check=True).stdout


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri != "reference/commands.md":
        return markdown
    commands = re.findall(r"^  (\w+)", _help().partition("Example:")[0], re.MULTILINE)
    return markdown + "".join(f"\n## lgm {name}\n\n```text\n{_help(name)}```\n" for name in commands)
