"""What the library tells its caller, and what it promises to later programs."""

import ctypes
import json
import re
from ctypes import byref, c_char_p, c_size_t, c_void_p

import pytest

from support import AUXPROF, PROJECT, example

LIBRARY = AUXPROF.parent / ".libs/libauxprof.so"
HEADER = (PROJECT / "include/auxprof.h").read_text()
CONSTANTS = {name: int(value) for name, value in re.findall(r"AUXPROF_(\w+) = (\d+)", HEADER)}


@pytest.fixture(name="library", scope="module")
def load_library():
    if not LIBRARY.exists():
        pytest.skip("this build has no shared library")
    library = ctypes.CDLL(str(LIBRARY))
    library.auxprof_options_new.restype = c_void_p
    for name in re.findall(r"^const char \*(\w+)\(", HEADER, re.M):
        getattr(library, name).restype = c_char_p
    return library


def call(library, function, path, **values):
    options, report = c_void_p(library.auxprof_options_new()), c_void_p()
    library.auxprof_options_add_input(options, bytes(path))
    for name, value in values.items():
        text = None if value is None else str(value).encode()
        assert library.auxprof_options_set(options, name.encode(), text) == 0
    getattr(library, function)(options, byref(report))
    library.auxprof_options_free(options)
    return report


def test_the_version_script_has_every_function():
    declarations = re.sub(r"/\*.*?\*/|typedef [^;]*;", "", HEADER, flags=re.S)
    script = (PROJECT / "src/api/libauxprof.sym").read_text()
    listed = re.findall(r"^\t(\w+);", script, re.M)
    assert sorted(listed) == sorted(re.findall(r"\b(auxprof_\w+)\(", declarations))
    age = len(re.findall(r"^AUXPROF_\S+ \{", script, re.M)) - 1
    assert re.search(rf"-version-info {age}:\d+:{age} ", (PROJECT / "Makefile.am").read_text())


def test_the_version_macros(library):
    parts = re.findall(r"#define AUXPROF_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", HEADER)
    version = ".".join(parts)
    assert f"AC_INIT([auxprof], [{version}])" in (PROJECT / "configure.ac").read_text()
    assert library.auxprof_version().decode() == version


@pytest.mark.parametrize("value", [None, b"1"])
def test_an_unknown_option_is_called_so(library, value):
    options = c_void_p(library.auxprof_options_new())
    assert library.auxprof_options_set(options, b"nonsense", value) == CONSTANTS["USAGE"]
    assert library.auxprof_options_error(options) == b"unknown option --nonsense"


@pytest.mark.parametrize(
    "kind, path, values",
    [
        ("NONE", example.RECORDING, {}),
        ("USAGE", example.RECORDING, {"top": 3, "one-command": None}),
        ("NONE", example.RECORDING, {"top": 3}),
        ("INPUT", PROJECT / "NEWS", {}),
        ("OUTPUT", example.RECORDING, {"output": "/nonexistent/a.pb.gz"}),
        ("EMPTY", example.RECORDING, {"comm": "absent"}),
    ],
)
def test_the_kind_of_an_error(library, kind, path, values, tmp_path):
    values = {"output": tmp_path / "a.pb.gz", "binary": example.BINARY, **values}
    report = call(library, "auxprof_convert", path, **values)
    assert library.auxprof_report_error_kind(report) == CONSTANTS[f"ERROR_{kind}"]


def test_notes_one_by_one(library, tmp_path):
    report = call(library, "auxprof_convert", example.RECORDING, output=tmp_path / "profile")
    levels = {CONSTANTS[f"NOTE_{name.upper()}"]: name for name in ("hint", "warning", "loss")}
    count = library.auxprof_report_note_count(report)
    notes = [
        {
            "level": levels[library.auxprof_report_note_level(report, index)],
            "code": library.auxprof_report_note_code(report, index).decode(),
            "message": library.auxprof_report_note_message(report, index).decode(),
        }
        for index in map(c_size_t, range(count))
    ]
    assert notes == json.loads(library.auxprof_report_json(report))["notes"]
    assert {("hint", "default-format"), ("loss", "missing-binary")} <= {
        (note["level"], note["code"]) for note in notes
    }
    assert library.auxprof_report_note_code(report, c_size_t(count)) is None


def test_only_an_option_sets_the_width(library, monkeypatch, tmp_path):
    def report(**values):
        values |= {"output": tmp_path / "text", "binary": example.BINARY, "by": "call"}
        call(library, "auxprof_analyze", example.RECORDING, **values)
        return (tmp_path / "text").read_text()

    usual = report()
    monkeypatch.setenv("COLUMNS", "40")
    assert report() == usual != report(columns=40)
    assert usual.isascii() and "\x1b[1m" in report(style="colour")
