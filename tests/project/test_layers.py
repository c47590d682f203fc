"""Includes point up the table of folders in docs/architecture.md, and never go round.

Folders stay small, and names stay distinct.
"""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import PurePath

import pytest
from support import PROJECT


def folders():
    return re.findall(r"^\| `src/([\w/]+)`", (PROJECT / "docs/architecture.md").read_text(), re.M)


def layer_of(path, order):
    return max((folder for folder in order if path.startswith(folder + "/")), key=len)


@pytest.fixture(name="sources", scope="module")
def read_sources():
    root = PROJECT / "src"
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.[ch]")}


def faults(sources, order):
    """A source file and its header count as one."""
    found, uses = [], defaultdict(set)
    for path, text in sources.items():
        own = layer_of(path, order)
        for header in re.findall(r'^#include "(\w+/[\w/]+)\.h"', text, re.M):
            other = layer_of(header, order)
            if order.index(other) > order.index(own) or (own == "cli" and other != "cli"):
                found.append(f"{path} includes {header}.h")
            if header != path[:-2]:
                uses[path[:-2]].add(header)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        found.append("a cycle: " + ", ".join(sorted(set(error.args[1]))))
    return found


def test_the_source_keeps_to_its_layers(sources):
    assert {path.split("/")[0] for path in sources} <= set(folders())
    assert faults(sources, folders()) == []


def more_than(limit, names):
    return sorted(name for name, count in Counter(names).items() if count > limit)


def test_no_folder_has_more_than_twelve_c_files(sources):
    assert more_than(12, (str(PurePath(p).parent) for p in sources if p.endswith(".c"))) == []


def test_no_two_files_share_a_name(sources):
    assert more_than(1, (PurePath(stem).name for stem in {p[:-2] for p in sources})) == []


def test_no_two_types_share_a_name(sources):
    tags = re.findall(r"^(?:struct|union|enum) (\w+) \{", "".join(sources.values()), re.M)
    assert more_than(1, tags) == []


def test_a_subfolder_with_a_row_is_a_layer_of_its_own():
    include = '#include "pipeline/a.h"'
    sources = {"output/inspect/b.c": include, "output/stacks/c.c": include}
    assert faults(sources, folders()) == ["output/stacks/c.c includes pipeline/a.h"]


def test_an_include_that_points_down_is_found():
    sources = {"base/a.c": '#include "perf/b.h"', "cli/c.c": '#include "base/a.h"'}
    assert faults(sources, folders()) == ["base/a.c includes perf/b.h", "cli/c.c includes base/a.h"]


def test_a_cycle_inside_a_folder_is_found():
    sources = {"base/a.c": '#include "base/b.h"', "base/b.c": '#include "base/a.h"'}
    assert faults(sources, folders()) == ["a cycle: base/a, base/b"]
