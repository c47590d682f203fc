"""--max-stacks: lines stay exact, and only their division among stacks is sampled."""

import re
from collections import Counter

import pytest

import recorder
from benchmark import generated
from support import convert
from support.truth_checks import calls, named_stacks
from viewers import folded, pprof

DEPTH = 8
# Each level calls the next from three places, so there are 3 to the power of DEPTH stacks.
TREE = "\n".join(
    [
        "volatile int v;",
        f"__attribute__((noipa)) void a{DEPTH}(int n) {{ for (; n > 0; n -= 9) v++; }}",
        *(
            f"__attribute__((noipa)) void {name}{n}(int n) {{ {body} v++; }}"
            for n in reversed(range(DEPTH))
            for name, body in (
                ("b", f"a{n + 1}(n + 5);"),
                ("c", f"a{n + 1}(n);"),
                ("a", f"b{n}(n); c{n}(n); a{n + 1}(n + 1);"),
            )
        ),
        "int main(void) { for (int i = 0; i < 12; i++) a0(i); }",
    ]
)


@pytest.fixture(name="tree", scope="module")
def tree_fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("budget")
    (folder / "tree.c").write_text(TREE)
    program = recorder.build([folder / "tree.c"], "static")
    truth = recorder.record(program, folder / "perf.data", mode="full")
    return ("--symfs", truth.root, folder / "perf.data"), named_stacks(truth.total, program)


def own_counts(stacks):
    counts = Counter()
    for stack, count in stacks.items():
        counts[stack[-1]] += count * bool(re.fullmatch(r"[abc]\d", stack[-1] or ""))
    return +counts


def test_no_budget_keeps_every_stack(tree):
    arguments, true = tree
    result = convert("-ffolded", "--max-stacks=0", *arguments)
    found = {s[s.index("main") :]: n for s, n in folded.parse(result.data).items() if "a0" in s}
    assert found == {s[s.index("main") :]: n for s, n in true.items() if "a0" in s}
    assert "stack-budget" not in {note["code"] for note in result.stats["notes"]}


@pytest.mark.parametrize(("budget", "points"), [(10_000, 0.5), (2000, 1.5)])
def test_a_budget_keeps_own_counts_and_shares(tree, tmp_path, budget, points):
    arguments, true = tree
    arguments = f"--max-stacks={budget}", *arguments
    result = convert("-ffolded", "-j1", *arguments)
    assert "--max-stacks 0" in result.stderr
    assert result.data == convert("-ffolded", "-j5", *arguments).data
    stacks = folded.parse(result.data)
    assert own_counts(stacks) == own_counts(true) and stacks.total() == true.total()
    assert {s[s.index("main") :] for s in stacks if "a0" in s} <= {
        s[s.index("main") :] for s in true if "a0" in s
    }
    profile = tmp_path / "a.pb.gz"
    convert("-j1", "-o", profile, *arguments)
    assert profile.read_bytes() == convert("-j3", *arguments).data
    flat, cumulative = pprof.top(profile)
    assert len(stacks) <= budget
    assert len(pprof.raw(profile).samples) <= budget
    shares, true_shares = folded.inclusive(stacks), folded.inclusive(true)
    for name, count in own_counts(true).items():
        assert flat[name] == count
        for found in cumulative, shares:
            assert abs(found[name] - true_shares[name]) < points / 100 * true_shares["_start"]


def test_samples_beyond_the_budget_are_added_up(data):
    truth = recorder.record(calls(), data, mode="plain", period=101, callchain=True)
    convert("--max-stacks=300", "--symfs", truth.root, "-o", data.with_name("a.pb.gz"), data)
    rows = [values for values, _ in pprof.raw(data.with_name("a.pb.gz")).samples]
    assert len(rows) < len(truth.samples) / 4
    assert list(map(sum, zip(*rows))) == [len(truth.samples), 101 * len(truth.samples)]


def test_workers_that_are_ahead_when_sampling_begins_change_nothing():
    arguments = "--basis=trace", "--max-stacks=30000", "--symfs", generated.program(2000).root
    results = [convert(f"-j{n}", *arguments, generated.recording(2000, 4)) for n in (1, 2, 3, 8)]
    assert len({result.data for result in results}) == 1 and "--max-stacks 0" in results[0].stderr
