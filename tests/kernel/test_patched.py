"""Decoding from vmlinux alone. real.py does the same with Linux itself."""

import pytest

import recorder
from support import convert, parse_counts
from viewers import folded

from .toy import SLIDE, Kernel, in_vmlinux

BOOTS = [(), ("KEY0", "KEY3", "CAPABILITY1"), ("KEY1", "KEY2", "CAPABILITY0", "CAPABILITY2")]


def branches(kernel, *arguments):
    result = convert("-fllvm", "--binary", kernel.vmlinux.file, *arguments)
    return parse_counts(result.stdout)[1], result


@pytest.mark.parametrize("decoder", ["opencsd", "auto"])
@pytest.mark.parametrize("kernel", [Kernel(2, absolute=True), Kernel(1)], ids=str)
def test_the_branches_are_those_that_ran_however_it_was_patched(kernel, decoder, data):
    """The first has a key whose two versions give the same atoms, which is a counted loss."""
    seen = []
    for facts in BOOTS:
        flow = kernel.run(*facts)
        found, result = branches(kernel, kernel.write_recording(data, [flow]), "--decoder", decoder)
        truth = in_vmlinux(flow.branches)
        assert not found - truth and found.total() >= 0.99 * truth.total()
        assert result.codes == (set() if found == truth else {"undecided-patch"})
        seen.append(frozenset(found))
    assert len(set(seen)) == len(BOOTS)


def test_each_recording_has_its_own_boot(tmp_path):
    kernel = Kernel(1)
    flows = [kernel.run(*facts) for facts in BOOTS]
    inputs = [kernel.write_recording(tmp_path / f"{n}.data", [f]) for n, f in enumerate(flows)]
    assert branches(kernel, *inputs)[0] == in_vmlinux(*(flow.branches for flow in flows))


def test_keys_change_while_recording_and_the_workers_make_no_difference(data):
    kernel = Kernel(1)
    before, after = kernel.run(*BOOTS[1]), kernel.run("KEY0", "KEY1", "CAPABILITY1")
    flows = ([before] * 90 + [after] * 70) * 2
    truth = in_vmlinux(*(flow.branches for flow in flows))
    found, result = branches(kernel, kernel.write_recording(data, flows), "-j1")
    assert result.stats["windows"] > 3
    assert not found - truth and found.total() >= 0.999 * truth.total()
    assert ("undecided-patch" in result.codes) == (found != truth)
    assert branches(kernel, data, "-j3")[1].data == result.data


def test_what_the_trace_leaves_open_is_dropped_and_counted(data):
    """After one atom, a site's jump and the branch that follows its NOP look alike."""
    kernel, cut = Kernel(1), 0
    flow = kernel.run(*BOOTS[1])
    truth = in_vmlinux(flow.branches)
    for start, atoms in sorted(set(flow.strings))[::12]:
        kernel.write_recording(data, [], cut_short=(start, atoms[:3]))
        result = convert("-fllvm", "--binary", kernel.vmlinux.file, data, status=None)
        assert all(not to or (at, to) in truth for at, to in parse_counts(result.stdout)[1])
        assert ("undecided-patch" in result.codes) == (result.stats["bytes_undecided"] > 0)
        cut += "undecided-patch" in result.codes
    assert cut


def test_its_outputs_are_named_vmlinux_by_whichever_symbol_it_is_located(tmp_path):
    kernel = Kernel(1)
    flow = kernel.run()
    inputs = [kernel.write_recording(tmp_path / s, [flow], s) for s in ("_text", "_stext")]
    for order in (inputs, inputs[::-1]):
        convert(*order, "--vmlinux", kernel.vmlinux.file, "-fllvm", "-o", f"{tmp_path}/out/")
        (output,) = (tmp_path / "out").iterdir()
        assert output.stem == "vmlinux"
        assert parse_counts(output.read_text())[1] == in_vmlinux(flow.branches, flow.branches)


def test_an_interrupt_at_a_functions_start_is_inside_that_function(data):
    """A caller is otherwise looked up at the instruction before its address."""
    kernel, context = Kernel(1), recorder.context(el=1)
    at = {name: f.address + SLIDE for name, f in kernel.vmlinux.elf.functions.items()}
    trace = recorder.Encoder().start(at["f5"], context).exception(at["f5"])
    trace.address(at["f9"], context).atoms("N").exception(at["f9"] + 4)
    kernel.write_trace(data, trace.take())
    stacks = folded.parse(convert(data, "-ffolded", "--vmlinux", kernel.vmlinux.file).data)
    assert [[name for name in stack if name in at] for stack in stacks] == [["f5", "f9"]]
