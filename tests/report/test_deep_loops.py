"""Nests of loops far deeper than any that a person writes."""

import json

import pytest

import recorder
from support import run, scripted


def report_on_nest(data, depth):
    """Headers in a row, and then their jumps back, innermost first. A burst takes each."""
    code = [scripted.NOP] * depth + [scripted.branch_if(-2 * n - 1) for n in range(depth)]
    encoder = recorder.Encoder().start(scripted.BASE).atoms("N" * depth)
    for level in range(depth):
        jump, header = (scripted.BASE + 4 * at for at in (depth + level, depth - level - 1))
        encoder.start(jump).atoms("E").exception(header + 4)
    arguments = scripted.write_full(data, encoder.take(), code)
    result = run("report", "--by=loop", "--json", "--top=0", *arguments)
    return [row["depth"] for row in json.loads(result.stdout)["rows"]], result.codes


@pytest.mark.parametrize("depth", [3, 200])
def test_every_level_is_listed(depth, data):
    depths, codes = report_on_nest(data, depth)
    assert sorted(depths) == list(range(1, depth + 1)) and "loop-depth" not in codes


def test_the_limit_on_work_is_reported(data):
    depths, codes = report_on_nest(data, 6000)
    assert 1000 < max(depths) < 6000 and "loop-depth" in codes
