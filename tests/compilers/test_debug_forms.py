"""Debug information in every form gives the same profile, or a refusal that names the cure."""

import shutil
from pathlib import Path

import pytest
import recorder
from optimisers.tools import run

from . import PROGRAMS
from .profiles import Recording, llvm_totals, record

SOURCE = PROGRAMS.parent.parent / "viewers/programs/inlined.c"
COMPILERS = {"clang": recorder.programs.CLANG, "gcc": recorder.programs.GCC}
SEPARATE = (
    "llvm-objcopy-22 --only-keep-debug app app.debug && "
    "llvm-objcopy-22 --strip-all-gnu --add-gnu-debuglink=app.debug app"
)
PACKAGE = "llvm-dwp-22 app.dwo -o app.dwp && rm app.dwo"
DWZ = "cp app twin && dwz -m common.debug app twin"
# Flags, and a command to run after the link.
FORMS = [
    ("-gdwarf-4", DWZ),
    ("-gdwarf64", SEPARATE),
    ("-gsplit-dwarf", "true"),
    ("-gsplit-dwarf -gdwarf-4", "true"),
    ("-gsplit-dwarf -gdwarf-4", f"{PACKAGE} && {SEPARATE}"),
]
OWN_FORMS = {
    "clang": [
        ("-gsplit-dwarf", PACKAGE),
        ("-gsplit-dwarf=single", "true"),
        ("-gsplit-dwarf -gz=zlib", "true"),
    ],
    "gcc": [("-gdwarf-5", f"{DWZ} -5 && readelf -S app | grep -q debug_sup")],
}


def build(form: str, folder: Path, flags: str, then: str = "true") -> None:
    """The code is the same for all flags, so one recording serves, having no build ID."""
    folder.mkdir()
    run(*COMPILERS[form], "-O2", "-g", *flags.split(), "-c", SOURCE, "-o", "app.o", cwd=folder)
    run(*COMPILERS[form], "-Wl,--build-id=none", "app.o", "-o", "app", cwd=folder)
    run("sh", "-c", then, cwd=folder)


def recorded(form: str, folder: Path) -> Recording:
    build(form, folder / "whole", "-gdwarf-5")
    return record(recorder.install(folder / "whole/app"), folder, mode="full", truth="none")


@pytest.mark.parametrize("form", COMPILERS)
def test_the_form_does_not_matter(form: str, tmp_path: Path) -> None:
    recording = recorded(form, tmp_path)
    whole = recording.result(f"-f{form}", f"--binary={tmp_path}/whole/app").data
    assert b"inlined_" in whole
    for number, (flags, then) in enumerate(FORMS + OWN_FORMS[form]):
        build(form, tmp_path / str(number), flags, then)
        done = recording.result(f"-f{form}", f"--binary={tmp_path}/{number}/app")
        assert "unreadable-debug-info" not in done.codes
        assert done.data == whole, (flags, then)


@pytest.mark.parametrize(
    ("form", "flags", "then", "lost"),
    [
        ("clang", "-gsplit-dwarf", "true", "app.dwo"),
        ("clang", "-gsplit-dwarf=single", "true", "app.o"),
        ("clang", "-gsplit-dwarf", PACKAGE, "app.dwp"),
        ("gcc", "-gdwarf-5", f"{DWZ} -5", "common.debug"),
    ],
)
def test_a_missing_part_is_refused_until_it_is_supplied(
    form: str, flags: str, then: str, lost: str, tmp_path: Path
) -> None:
    recording = recorded(form, tmp_path)
    build(form, tmp_path / "split", flags, then)
    options = (f"-f{form}", f"--binary={tmp_path}/split/app")
    whole = recording.result(*options).data
    (tmp_path / "elsewhere").mkdir()
    shutil.move(tmp_path / "split" / lost, tmp_path / "elsewhere")
    assert "--search" in recording.result(*options, status=1).stderr
    assert recording.result(*options, f"--search={tmp_path}/elsewhere").data == whole


def test_a_package_that_is_cut_or_of_another_build_is_refused(tmp_path: Path) -> None:
    recording = recorded("clang", tmp_path)
    build("clang", tmp_path / "own", "-gsplit-dwarf", PACKAGE)
    build("clang", tmp_path / "other", "-gsplit-dwarf -O1", PACKAGE)
    package = tmp_path / "own/app.dwp"
    for data in (package.read_bytes()[:-200], (tmp_path / "other/app.dwp").read_bytes()):
        package.write_bytes(data)
        done = recording.result("-fclang", f"--binary={tmp_path}/own/app", status=1)
        assert "of another build, or unreadable" in done.stderr


def test_line_tables_alone_are_refused_with_the_cure(tmp_path: Path) -> None:
    recording = recorded("clang", tmp_path)
    cure = "-fdebug-info-for-profiling"
    build("clang", tmp_path / "lines", "-gline-tables-only")
    assert cure in recording.result("-fclang", f"--binary={tmp_path}/lines/app", status=1).stderr
    build("clang", tmp_path / "cured", f"-gline-tables-only {cure}")
    build("clang", tmp_path / "full", cure)
    for name in ("cured", "full"):
        recording.result("-fclang", f"--binary={tmp_path}/{name}/app", "-o", f"{tmp_path}/{name}/p")
    assert llvm_totals(tmp_path / "cured/p") == llvm_totals(tmp_path / "full/p") != {}
