"""Knowing the pages and figures of the first release, which kept no manifest of what it wrote.

Its tables bear no mark, so one counts as ours only if it is what would be written now.
"""

from __future__ import annotations

import struct
from pathlib import Path

from stepdial.files import MANIFEST, OutputFolder
from sweeps.report.figure_files import STAMPS

# A PNG's signature and header: 1,200 pixels wide, then any height, then a palette of 8 bits.
_PNG_OPENING = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">I", 1200)
_PDF_MARKS = (b"/Producer (Matplotlib pdf backend", b"/MediaBox [ 0 0 288 ")
# A page was written right after its result or figures. One that is newer by more than this has been saved again.
_SECONDS_TO_WRITE = 300


def report_folder(folder: Path) -> OutputFolder:
    return _folder(folder, "stepdial", [folder / "result.json", folder / STAMPS], MANIFEST)


def comparison_folder(page: Path, figures: Path) -> OutputFolder:
    """Each comparison has its own manifest, so that it never takes a run's report for an earlier self."""
    return _folder(page.parent, "stepdial comparison", list(figures.glob("*.png")), f".{page.stem}{MANIFEST}")


def _folder(folder: Path, generator: str, beside: list[Path], manifest: str) -> OutputFolder:
    def is_ours(name: str, content: bytes) -> bool:
        if name.endswith(".png"):
            return content.startswith(_PNG_OPENING) and content[24:26] == b"\x08\x03" and content[-8:-4] == b"IEND"
        if name.endswith(".pdf"):
            unchanged = content.endswith(b"%%EOF\n") and b"Date (D:" not in content
            return unchanged and all(mark in content for mark in _PDF_MARKS)
        if f'<meta name="generator" content="{generator}">'.encode() in content and content.endswith(b"</html>"):
            times = [file.stat().st_mtime for file in beside if file.exists()]
            return not times or (folder / name).stat().st_mtime < max(times) + _SECONDS_TO_WRITE
        return name == STAMPS

    return OutputFolder(folder, is_ours, manifest)
