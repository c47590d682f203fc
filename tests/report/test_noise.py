"""What is said of sampling noise: the overlap, few windows, and the changes that diff marks."""

import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
import recorder
from optimisers.tools import branches_of, overlap
from recorder import Command, Program, Truth
from support import SANITIZED, convert, edges_in, example, run
from viewers import builds
from viewers.reports import diff, report

SMALL_WINDOWS: dict[str, Any] = {"window": 1024, "sync_period": 256, "truth": "flat"}
statistical = pytest.mark.skipif(SANITIZED, reason="shorter tests run the same code")


def record(program: Program, data: Path, rounds: int, period: int, **options: Any) -> Truth:
    command = Command(program, [str(rounds)])
    return recorder.record(command, data, period=period, **(SMALL_WINDOWS | options))


@pytest.fixture(name="calls", scope="module")
def calls_fixture(tmp_path_factory: pytest.TempPathFactory) -> list[tuple[Path, Truth]]:
    """One run at two periods, which give 2,000 samples and 700."""
    folder, program = tmp_path_factory.mktemp("calls"), recorder.build("calls")
    paths = {period: folder / f"{period}.data" for period in (23_003, 67_003)}
    return [(path, record(program, path, 20_000, period)) for period, path in paths.items()]


def test_shares_from_2000_samples(calls: list[tuple[Path, Truth]]) -> None:
    (data, truth), program = calls[0], recorder.build("calls")
    expected: Counter[str | None] = Counter()
    for (path, address), count in truth.total.addresses().items():
        expected[program.elf.function_at(address) if path == program.path else None] += count
    result, samples = report("--symfs", truth.root, data), truth.total.instructions // 23_003
    assert result["binaries"][0]["windows"] == pytest.approx(samples, abs=5)
    assert result["total"] == pytest.approx(truth.total.instructions, rel=0.01)
    for row in [row for row in result["rows"] if row["binary"] == program.file.name][:10]:
        true = expected[row["function"]] / truth.total.instructions
        assert row["share"] == pytest.approx(true, abs=0.005)


@statistical
@pytest.mark.parametrize("period", [30_011, 600_011])
def test_the_estimated_overlap(data: Path, period: int) -> None:
    root = recorder.debian_root("sqlite3", "lua5.4", "xz-utils")
    load = (Path(__file__).parent.parent / "optimisers/load.sql").read_bytes()
    load = b".parameter set @rows 900\n" + load
    sqlite = Command(Program(root, "/usr/bin/sqlite3"), [":memory:"], load)
    truth = recorder.record(sqlite, data, period=period, **SMALL_WINDOWS)
    path = next(mapping.path for mapping in truth.mappings if "libsqlite3" in mapping.path)
    found = branches_of(data, root, Program(root, path).file)
    error = 1 - overlap(found, edges_in(truth.total.branches, path))
    row = report("--symfs", root, "--top=1", data)["binaries"][0]
    assert row["path"] == path and error / 2 < 1 - row["estimated_overlap"] < error * 2
    samples = truth.total.instructions // period
    assert 0 < row["more_samples"] < samples * (2 * error / 0.01) ** 2


def test_windows_that_hold_the_whole_run_leave_little_doubt(data: Path) -> None:
    truth = record(builds.loops(), data, 100, 9001, window=8192)
    row = report("--symfs", truth.root, data)["binaries"][0]
    assert row["estimated_overlap"] > 0.99 and row["more_samples"] == 0
    options = ["-fbolt", "--symfs", truth.root, "--binary", row["name"], data]
    assert 10 < row["windows"] < 50 and "few-windows" not in convert(*options).codes


@pytest.mark.parametrize("output_format", ["bolt", "clang", "perfscript"])
def test_convert_warns_of_few_windows(
    calls: list[tuple[Path, Truth]], data: Path, output_format: str
) -> None:
    program, counts = recorder.build("calls"), data.with_suffix(".counts")
    truth = record(program, data, 200, 120_011)
    windows = truth.total.instructions // 120_011
    options = ["-f", output_format, "--symfs", truth.root, "-o", "-", "--binary", program.file]
    convert("--symfs", truth.root, "-o", counts, data)
    for source in [data] if output_format == "perfscript" else [data, counts]:
        result = convert(*options, source)
        assert "few-windows" in result.codes
        assert f"calls-pie ({windows})" in " ".join(result.stderr.split())
    assert "few-windows" not in convert(*options, calls[1][0]).codes
    recorder.record(Command(program, ["2"]), data, mode="full")
    assert "few-windows" not in convert(*options, data).codes


@pytest.mark.parametrize("by", ["function", "line"])
def test_one_run_at_two_periods_has_not_changed(calls: list[tuple[Path, Truth]], by: str) -> None:
    (old, truth), (new, _) = calls
    rows = diff("--by", by, "--symfs", truth.root, old, new)["rows"]
    assert len(rows) > 20 and sum(row["changed"] for row in rows) <= len(rows) // 20
    assert any(abs(row["relative_change"] or 0) > 0.005 for row in rows if row["old_share"] > 0.01)


@statistical
def test_a_function_that_works_more_is_found_across_a_thinlto_rebuild(tmp_path: Path) -> None:
    """Only the new build has the suffixes that ThinLTO gives to static functions."""
    old, new = builds.clones(), builds.clones("-flto=thin", "-DWORK=120")
    assert any(".llvm." in name for name in new.elf.functions)
    truth = record(old, tmp_path / "old.data", 20_000, 20_011)
    record(new, tmp_path / "new.data", 20_000, 23_003)
    arguments = ["--symfs", truth.root, tmp_path / "old.data", tmp_path / "new.data"]
    rows = {row["function"]: row for row in diff(*arguments)["rows"]}
    assert not any("." in name for name in rows if name.startswith("clones_"))
    assert next(iter(rows)) == "clones_worked" and rows["clones_worked"]["changed"]
    assert rows["clones_worked"]["relative_change"] == pytest.approx(0.2, abs=0.03)
    assert rows["clones_steady"]["old_share"] > 0.1 and not rows["clones_steady"]["changed"]
    first = diff("--by=line", *arguments)["rows"][0]
    assert (first["function"], first["changed"]) == ("clones_worked", True)
    lines = run("diff", *arguments).stdout.splitlines()
    assert not next(line for line in lines if "clones_worked" in line).startswith("~")
    assert next(line for line in lines if "clones_steady" in line).startswith("~")


def test_the_parts_of_a_function_are_added_up_exactly(tmp_path: Path) -> None:
    """GCC clones a function for a constant argument, and splits off its cold part."""
    flags = ["-O3", "-freorder-blocks-and-partition", "-flto"]
    programs = [builds.clones(flavor="pie"), builds.clones(*flags, flavor="pie")]
    assert any(".constprop." in name for name in programs[1].elf.functions)
    expected = []
    for name, program in zip(("old", "new"), programs):
        truth = recorder.record(Command(program, ["50"]), tmp_path / name, mode="full")
        expected.append(Counter[str]())
        for (path, address), count in truth.total.addresses().items():
            function = program.elf.function_at(address) if path == program.path else None
            expected[-1][(function or "").partition(".")[0]] += count
    rows = diff("--symfs", truth.root, tmp_path / "old", tmp_path / "new")["rows"]
    own = [row for row in rows if row["function"].startswith("clones_")]
    assert {row["function"]: (row["old_count"], row["new_count"]) for row in own} == {
        name: (expected[0][name], expected[1][name])
        for name in expected[0] + expected[1]
        if name.startswith("clones_")
    }
    assert all(row["changed"] == (row["old_count"] != row["new_count"]) for row in rows)


def test_counts_files_and_other_units(calls: list[tuple[Path, Truth]], data: Path) -> None:
    (old, truth), (new, _) = calls
    convert("--symfs", truth.root, "-o", data.with_suffix(".counts"), old)
    stored = diff("--symfs", truth.root, data.with_suffix(".counts"), new)
    assert stored["compared"] == "counts" and not any(row["changed"] for row in stored["rows"])
    assert report(data.with_suffix(".counts"))["binaries"][0]["estimated_overlap"] is None
    raw = diff("--counts=raw", "--symfs", truth.root, old, new)
    assert raw["compared"] == "shares" and raw["old_total"] > 2 * raw["new_total"]
    assert sum(row["changed"] for row in raw["rows"]) <= 1


def test_a_word_after_a_dot_is_a_suffix_only_beside_its_function(tmp_path: Path) -> None:
    names = {
        "calls_leaf": "pkg.warm",
        "calls_divide": "pkg.cold",
        "calls_recurse": "main.part",
        "calls_switch": "calls_hot.cold",
        "calls_indirect": "calls_round.isra.0",
    }
    options = [f"--redefine-sym={old}={new}" for old, new in names.items()]
    subprocess.run(["llvm-objcopy-22", "-g", *options, example.BINARY, tmp_path / "a"], check=True)
    copy = tmp_path / "copy.data"
    copy.write_bytes(example.RECORDING.read_bytes())
    rows = diff(example.RECORDING, copy, "--binary", tmp_path / "a")["rows"]
    assert {row["function"] for row in rows if "." in row["function"]} == {
        "pkg.warm",
        "pkg.cold",
        "main.part",
    }
