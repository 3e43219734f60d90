"""Lays a page out in Chromium at several widths."""

import json
import os
import re
import shutil
import subprocess
from html import escape, unescape
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--dump-dom",
]


def layouts(page, folder, widths=(1200, 375)):
    """For each width, the number of `figures` and a list of `faults`."""
    script = Path(__file__).with_name("layout_check.js").read_text()
    frames = "".join(f'<iframe width={w} srcdoc="{escape(page)}"></iframe>' for w in widths)
    file = folder / "frames.html"
    file.write_text(f"<meta charset=utf-8><script>{script}</script>{frames}", encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *_FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", file.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True)
    return json.loads(unescape(re.search(r"<body>(.*)</body>", shown.stdout, re.DOTALL)[1]))
