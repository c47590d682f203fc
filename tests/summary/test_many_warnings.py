"""The closing summary stays short, however many binaries or inputs have one fault."""

import recorder
from support import convert, scripted
from support.twins import twins


def test_missing_binaries_are_named_by_their_cost_and_the_rest_summed(data):
    event, who = recorder.Event("cycles"), scripted.WHO
    with recorder.PerfWriter(data, [event]) as out:
        for number in range(500):
            start = scripted.BASE + number * 8192
            out.write(event.mmap2(who, start, 4096, 0, f"/jitted-7-{number}.so"))
            for _ in range(501 if number == 400 else 1):
                out.write(event.sample(who, start))
    result = convert(data, "-q", "-ffolded")
    lines = result.stderr.splitlines()
    assert len(lines) == 10 and "jitted-7-400.so" in lines[0] and "501 of 1000" in lines[0]
    assert "491 more binaries" in lines[-1] and "491 of 1000 samples" in lines[-1]
    assert len(result.stats["binaries"]) == 500
    assert convert(data, "-v", "-ffolded").stderr.count("): missing\n") == 500


def test_a_fault_of_many_inputs(data):
    options = scripted.write_samples(data, [scripted.loop_window()])[1:]
    inputs = twins(data, 40)
    for path in inputs:
        path.write_bytes(path.read_bytes() + b"junk" * 100)
    result = convert(*inputs, *options, "-ffolded")
    assert result.stderr.count("the recording ends at byte") == 10
    assert "30 more with the code trailing-bytes" in result.stderr
    assert sum(note["code"] == "trailing-bytes" for note in result.stats["notes"]) == 40
    verbose = convert(*inputs, *options, "-ffolded", "-v")
    assert verbose.stderr.count("the recording ends at byte") == 40
