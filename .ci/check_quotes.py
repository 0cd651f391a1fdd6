"""Fails unless each JSON, WGSL and Rust block of a page is part of a file in a folder: check_quotes.py PAGE FOLDER"""

import re
import subprocess
import sys
from pathlib import Path


def squeezed(text: str) -> str:
    return " ".join(text.split())


page, folder = sys.argv[1:]
paths = subprocess.check_output(["git", "ls-files", folder], text=True).splitlines()
files = [squeezed(Path(path).read_text()) for path in paths]
blocks = re.findall(r"^```(?:json|wgsl|rust)\n(.*?)^```", Path(page).read_text(), re.MULTILINE | re.DOTALL)
stale = [block for block in blocks if not any(squeezed(block) in file for file in files)]
if stale or not blocks:
    sys.exit(f"{page} has {len(blocks)} blocks, and no file in {folder} has these:\n\n" + "\n".join(stale))
