"""Every event that the docs, the scripts and the messages tell users to record parses in perf."""

import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from recorder.cache import cache_dir, cached
from support import PROJECT
from support.truth_checks import calls

# As the kernel's drivers publish them.
PMUS = {
    "cs_etm": {
        "format/preset": "config:0-3",
        "format/timestamp": "config:4-7",
        "format/branch_broadcast": "config:8",
        "format/cycacc": "config:12",
        "format/contextid": "config:15",
        "format/retstack": "config:29",
        "format/sinkid": "config2:0-31",
        "format/configid": "config2:32-63",
        "events/autofdo": "configid=0xa7c3dddd",
        "nr_addr_filters": "4",
    },
    "arm_spe_0": {"format/ts_enable": "config:0", "format/branch_filter": "config:32"},
    "armv8_pmuv3_0": {"format/event": "config:0-15", "cpus": "0"},
    "software": {"type": "1"},
}
# What a perf for another architecture says of CoreSight, once it has parsed every event.
NO_CORESIGHT = r"No AUX area|can only be used with AUX area event"
SOURCES = Path("/etc/apt/sources.list.d/debian.sources")


def unpack_perf(root):
    """Debian 12's own perf is older than aux-action."""
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch)
        state.chmod(0o755)
        for folder in ("lists/partial", "archives/partial", "sources"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        first = SOURCES.read_text().strip().split("\n\n")[0]
        suites = re.sub(r"(?m)^Suites:.*", "Suites: trixie trixie-backports", first)
        (state / "sources/newer.sources").write_text(suites + "\n")
        settings = ["State=" + scratch, f"State::status={state}/status", "Cache=" + scratch]
        settings += [f"Etc::sourceparts={state}/sources", "Etc::sourcelist=/dev/null"]
        apt = ["apt-get", "-qq", "-oAcquire::Languages=none", *(f"-oDir::{s}" for s in settings)]
        subprocess.run([*apt, "update"], check=True)
        wanted = ["--download-only", "--no-install-recommends", "linux-perf/trixie-backports"]
        subprocess.run([*apt, "-oDebug::NoLocking=true", "install", "--yes", *wanted], check=True)
        for archive in (state / "archives").glob("*.deb"):
            if re.match(r"lib(?!perl)|linux-perf|zlib", archive.name):
                subprocess.run(["dpkg-deb", "--extract", archive, root], check=True)


@pytest.fixture(scope="module")
def parses(tmp_path_factory):
    if not SOURCES.exists():
        pytest.skip(f"there is no {SOURCES} to find a newer perf by")
    root, sysfs = cached(cache_dir() / "newer-perf", unpack_perf), tmp_path_factory.mktemp("sys")
    for number, (pmu, files) in enumerate(PMUS.items()):
        for name, text in {"type": str(8 + number), **files}.items():
            path = sysfs / "bus/event_source/devices" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
    (sysfs / "devices/system/cpu").mkdir(parents=True)
    for name in ("online", "possible", "present"):
        (sysfs / "devices/system/cpu" / name).write_text("0\n")
    shutil.copy(calls().program.file, sysfs / "app")  # for an address filter
    (loader,) = root.glob("usr/lib/*/ld-linux*")
    perf = [loader, "--library-path", loader.parent, root / "usr/bin/perf", "record", "--dry-run"]

    def run(options):
        environment = {"SYSFS_PATH": str(sysfs), "HOME": str(sysfs), "PATH": "/usr/bin"}
        done = subprocess.run([*perf, *options], env=environment, capture_output=True, cwd=sysfs)
        message = done.stderr.decode()
        return done.returncode == 0 or bool(re.search(NO_CORESIGHT, message)) or message

    return run


def commands(path):
    """The options after `perf record`, `record with` or the table's `…`, up to the prose."""
    text = path.read_text().replace("\\-", "-").replace("\\\n", " ")
    if path.suffix == ".c":
        text = re.sub(r'"\s*\n\s*"', "", text)
    text = re.sub(r"\$\{?[A-Z_]*PERIOD\}?", "100003", text).replace("$PRESET", "4")
    value = r"""'[^']*'|"[^"]*"|[\w./,=:-]*[/\d][\w./,=:-]*(?<![,.])"""
    option = rf"-[-\w]+(?:=[\w,]+)?(?: (?:{value}))?"
    option = rf"-e [-\w:]+(?![-\w/])|-j \w+|--call-graph \w+|-m ,\w+|-o \S+|{option}"
    lead = r"(?<!simple)perf record|record with|…|PERF\"? record|^\s*\w+\) set --|\"-e(?= )"
    for found in re.finditer(rf"(?:{lead})((?: +(?:{option}))+)", text, re.M):
        words = shlex.split(found[1])
        yield words[: words.index("--")] if "--" in words else words


def all_commands():
    paths = [PROJECT / "README.md", *PROJECT.glob("docs/*.[m1]*"), *PROJECT.glob("examples/*.sh")]
    paths += PROJECT.glob("src/**/*.c")
    return sorted({tuple(words) for path in paths for words in commands(path) if words})


def test_every_command_parses(parses):
    found = all_commands()
    for mode in ("autofdo", "aux-action=pause", "--aux-sample", "-Se", "arm_spe", "timestamp=1"):
        assert any(mode in word for words in found for word in words), mode
    assert [(words, fault) for words in found if (fault := parses(words)) is not True] == []


@pytest.mark.parametrize("event", ["cs_etm/timestamp/u", "cs_etm/strobe/u", "cs_etm/autofdo"])
def test_the_parser_refuses_what_is_wrong(event, parses):
    assert parses(["-e", event]) is not True
    assert parses(["--aux-sample", "-Se", "-e", "cs_etm//u", "-e", event]) is not True
