"""Independent readers of the viewer formats, and recordings made to probe symbols."""

from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
