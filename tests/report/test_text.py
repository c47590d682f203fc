"""How report and diff look, in a file and on a terminal, and what they refuse."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from pathlib import Path
from unicodedata import combining, east_asian_width

import pytest
import recorder
from support import AUXPROF, environment, example, run
from viewers import builds
from viewers.reports import report

VIEWS = ["function", "line", "loop", "branch", "call", "binary"]


@pytest.fixture(name="arguments", scope="module")
def arguments_fixture(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    """C++ with long names, in several binaries."""
    data = tmp_path_factory.mktemp("shapes") / "perf.data"
    options = {"period": 1009, "window": 256, "sync_period": 128}
    truth = recorder.record(builds.shapes(), data, cycle_counts=True, truth="none", **options)
    return [f"--symfs={truth.root}", str(data)]


def on_terminal(arguments: list[str], width: int, **variables: str) -> str:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    variables = environment(**{"TERM": "xterm", "COLUMNS": "", "NO_COLOR": "", **variables})
    with subprocess.Popen([AUXPROF, "-q", *arguments], stdout=theirs, env=variables):
        os.close(theirs)
        output = b""
        with pytest.raises(OSError):  # once the other end is closed
            while True:
                output += os.read(ours, 4096)
    os.close(ours)
    return output.decode()


@pytest.mark.parametrize("by", VIEWS)
def test_the_default_fits_a_screen(arguments: list[str], by: str) -> None:
    text = run("report", "--by", by, *arguments, env={"COLUMNS": ""}).stdout
    lines, result = text.splitlines(), report("--by", by, *arguments)
    assert text.isascii() and "\x1b" not in text and " \n" not in text
    assert len(lines) <= 23 and max(map(len, lines)) <= 80
    assert lines[0].startswith(f"{result['total']:,} ")
    heading, first = lines[2], lines[3]
    assert first.split()[0] == f"{result['rows'][0]['share']:.1%}"
    end = heading.index("Share") + len("Share")
    assert all(line[end - 1] in "% " for line in lines[3:6] if line)
    column = "Binary" if by == "binary" else "Caller" if by == "call" else "Function"
    assert re.fullmatch(r" \S", first[heading.index(column) - 1 :][:2])


@pytest.mark.parametrize("command", ["report", "diff"])
def test_colour_and_bars_on_a_terminal(arguments: list[str], command: str, data: Path) -> None:
    if command == "diff":
        recorder.record(builds.inlined(), data, mode="full")
        arguments = [*arguments, str(data)]
    for width in 100, 80:
        text = on_terminal([command, *arguments], width)
        assert "\x1b[1m" in text and "█" in text
        assert max(len(line) for line in re.sub("\x1b\\[\\d+m", "", text).splitlines()) <= width
    assert "\x1b" not in on_terminal([command, *arguments], 80, NO_COLOR="1")
    assert on_terminal([command, *arguments], 80, TERM="dumb").isascii()
    assert on_terminal([command, "--json", *arguments], 80).isascii()


def test_a_wide_screen_has_whole_names(arguments: list[str]) -> None:
    text = run("report", "--top=0", *arguments, env={"COLUMNS": "500"}).stdout
    names = [row["function"] for row in report(*arguments)["rows"]]
    assert max(map(len, names)) > 60 and all(f" {name} " in text for name in names)


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["report", "--by=file"], 2, "expected one of function, line, loop"),
        (["report", "-f", "bolt"], 2, "--format goes with convert"),
        (["report", "--binary=absent"], 1, "matches no binary"),
        (["report", "--comm=absent"], 1, "the filters matched nothing"),
        (["convert", "--top=3"], 2, "goes with report and diff"),
        (["diff"], 2, "diff takes two inputs"),
        (["diff", "--by=loop", "/dev/null"], 2, "by function, by line or by thread"),
        (["diff", "/nonexistent/old.data"], 1, "/nonexistent/old.data"),
    ],
)
def test_what_is_refused(arguments: list[str], words: list[str], status: int, message: str) -> None:
    result = run(*words, *arguments, status=status)
    assert message in " ".join(result.stderr.split()) and not result.data


def test_an_input_is_not_overwritten(arguments: list[str]) -> None:
    before = Path(arguments[-1]).read_bytes()
    run("report", "-o", arguments[-1], *arguments, status=2)
    assert Path(arguments[-1]).read_bytes() == before


@pytest.mark.parametrize("columns", [60, 61])
def test_columns_go_by_display_width(columns: int, tmp_path: Path) -> None:
    """A wide character takes two columns, and a combining one none."""
    names = {"calls_hot": "関数" * 30, "calls_leaf": "cafe\u0301", "main": "a::" + "空間" * 30}
    options = [f"--redefine-sym={old}={new}" for old, new in names.items()]
    subprocess.run(["llvm-objcopy-22", "-g", *options, example.BINARY, tmp_path / "a"], check=True)

    def width(text: str) -> int:
        return sum(1 + (east_asian_width(c) == "W") - bool(combining(c)) for c in text)

    arguments = [example.RECORDING, "--binary", tmp_path / "a", "--top=0"]
    text = run("report", *arguments, env={"COLUMNS": str(columns)}).stdout
    assert "関数" in text and "空間" in text and names["calls_leaf"] in text
    wide = [width(line) for line in text.splitlines() if "関" in line or "間" in line]
    assert len(wide) == 2 and all(columns - 1 <= each <= columns for each in wide)
