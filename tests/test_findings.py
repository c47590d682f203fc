"""What the fuzz targets found: each is a small trace, and the branches that it stands for."""

import resource
import struct

import pytest

import layout
import recorder
from random_program import CODE, assemble
from support import convert, parse_counts

# A loop of one conditional branch, then a call whose function returns at once.
PROGRAM = "nop\nb.ne _start\nbl 1f\nb _start\n1: nop\nret"
LOOP, CALL, FUNCTION = (CODE + 4, CODE), (CODE + 8, CODE + 16), CODE + 16
DECODERS = ["auto", "opencsd"]


def start(address=CODE):
    return recorder.Encoder().start(address)


def source_address(address):
    """In its 64-bit form."""
    return bytes([0xB8, address >> 2 & 0x7F, address >> 9 & 0x7F]) + struct.pack("<Q", address)[2:]


def decode(data, trace, decoder, **unit):
    """A sound stretch comes first and last, so that the output is never empty."""
    program, sound = assemble(PROGRAM), start().atoms("E").exception(CODE).take()
    layout.write_trace(data, program, sound + trace + sound, **unit)
    arguments = ["-f", "llvm", "--binary", program.file, "--decoder", decoder]
    result = convert(data, *arguments, limits={resource.RLIMIT_CPU: 10})
    branches = parse_counts(result.stdout)[1]
    assert branches[LOOP] >= 2
    branches[LOOP] -= 2
    return +branches, result


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    "packets",
    [
        pytest.param(b"\x2e\x05", id="cancel"),
        pytest.param(b"\x90\x30", id="mispredict"),
        pytest.param(b"\x06\x1d\xf7", id="exception without address"),
    ],
)
def test_a_packet_that_cannot_be_is_damage(packets, decoder, data):
    branches, result = decode(data, start().atoms("E").raw(packets).atoms("EE").take(), decoder)
    assert not branches and result.stats["windows_damaged"] == 1


def test_a_reset_with_a_second_byte_is_not_followed(data):
    trace = start().atoms("E").raw(b"\x06\xc1\x1d\x90").atoms("EE").take()
    branches, result = decode(data, trace, "opencsd")
    assert not branches and result.stats["windows_damaged"] == 1


def ending_in_half_an_instruction(program, binary):
    """A copy whose code ends two bytes into its third instruction."""
    cut = bytearray(program.file.read_bytes())
    end = CODE + 10 - 0x40_0000
    table, size, count = struct.unpack_from("<32xQ14xHH", cut)
    for header in range(table, table + size * count, size):
        kind, flags, offset = struct.unpack_from("<IIQ", cut, header)
        if kind == 1 and flags & 1:  # an executable PT_LOAD
            struct.pack_into("<QQ", cut, header + 32, end - offset, end - offset)
    binary.write_bytes(cut)
    return binary


@pytest.mark.parametrize("decoder", DECODERS)
def test_code_that_ends_in_half_an_instruction(decoder, data):
    program = assemble("nop\nnop\nnop")
    binary = ending_in_half_an_instruction(program, data.with_name("cut"))
    layout.write_trace(data, program, start().atoms("E").take())
    result = convert(data, "-ffolded", "--binary", binary, "--decoder", decoder)
    assert result.stats["instructions"] == 2


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_return_to_half_an_instruction(decoder, data):
    program = assemble("ret\nnop\nnop")
    binary = ending_in_half_an_instruction(program, data.with_name("cut"))
    layout.write_trace(data, program, start().atoms("E").address(CODE + 8).atoms("E").take())
    result = convert(data, "-fllvm", "--binary", binary, "--decoder", decoder)
    assert parse_counts(result.stdout)[1] == {(CODE, CODE + 8): 1}


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_payload_is_not_taken_for_trace_info(decoder, data):
    hidden = start().atoms("E").overflow().raw(layout.SYNC + b"\xa6\x01\x00")
    trace = hidden.address(CODE, recorder.context()).atoms("EEE").take()
    assert decode(data, trace, decoder)[0] == {(CODE + 4, 0): 1}


def test_a_source_address_past_the_code_is_damage(data):
    program = assemble("nop\nb.ne _start\nnop")
    sound = start().atoms("E").exception(CODE).take()
    layout.write_trace(data, program, sound + start().atoms("E").raw(b"\xb4\x80\x40").take())
    result = convert(data, "-ffolded", "--binary", program.file)
    assert result.stats["instructions"] == 2 and "code-disagrees" in result.codes


@pytest.mark.parametrize("decoder", ["auto", "opencsd"])
def test_a_source_address_needs_an_address_before_it(decoder, data):
    program = assemble("b _start")
    layout.write_trace(data, program, start().atoms("E").exception(CODE).raw(b"\xb0").take())
    result = convert(data, "-ffolded", "--binary", program.file, "--decoder", decoder)
    assert result.stats["instructions"] == 1


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_source_address_behind_the_last_address_is_damage(decoder, data):
    trace = start().atoms("E").address(CODE + 0x100_0000).raw(source_address(LOOP[0])).take()
    branches, result = decode(data, trace, decoder)
    assert not branches and "code-disagrees" in result.codes


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_source_address_is_not_the_target_of_a_branch_to_missing_code(decoder, data):
    trace = start(FUNCTION).atoms("E").address(0x1000).raw(source_address(LOOP[0])).take()
    branches, result = decode(data, trace, decoder)
    assert branches == {(FUNCTION + 4, 0): 1} and "unmapped-code" in result.codes


def test_a_source_address_that_is_no_branch_is_damage(data):
    branches, result = decode(data, start().atoms("E").raw(b"\xb0").atoms("EE").take(), "auto")
    assert not branches and "code-disagrees" in result.codes


@pytest.mark.parametrize("cancelled", [1, 3, 4, 100])
def test_a_cancel_of_more_than_is_speculative(cancelled, data):
    commit = b"\x2d\x01"
    trace = start().atoms("E").raw(commit).atoms("EEE").raw(bytes([0x2E, cancelled])).take()
    program = assemble(PROGRAM)
    sound = start().atoms("E").exception(CODE).raw(b"\x2d\x02").take()
    layout.write_trace(data, program, sound + trace, speculation=8)
    result = convert(data, "-ffolded", "--binary", program.file, limits={resource.RLIMIT_CPU: 10})
    assert (result.stats["branches"], result.stats["windows_damaged"]) == (
        (2, 0) if cancelled <= 3 else (1, 1)
    )


@pytest.mark.parametrize("timestamp", [b"", b"\x02\x06"])
def test_a_misprediction_after_an_address(timestamp, data):
    """With a timestamp between them, OpenCSD 1.3.3 would miss the atom or use freed memory."""
    program, mispredict, commit = assemble(PROGRAM), b"\x30", b"\x2d\x01"
    sound = start().atoms("E").exception(CODE).raw(b"\x2d\x02").take()
    wrong = start().atoms("E").raw(commit).atoms("N").address(CODE + 8)
    trace = wrong.raw(timestamp + mispredict + commit).take()
    layout.write_trace(data, program, sound + trace, speculation=8)
    stats = convert(data, "-ffolded", "--binary", program.file).stats
    assert (stats["branches"], stats["windows_damaged"]) == ((1, 1) if timestamp else (3, 0))


def test_a_misprediction_with_no_atom_costs_only_its_stretch(data):
    """It crashed OpenCSD 1.3.3, which cost the rest of the window."""
    program, sound = assemble(PROGRAM), start().atoms("E").exception(CODE).raw(b"\x2d\x02").take()
    trace = start().atoms("E").raw(b"\x2d\x01").address(CODE).raw(b"\x30").take()
    layout.write_trace(data, program, sound + trace + sound, speculation=8)
    stats = convert(data, "-ffolded", "--binary", program.file).stats
    assert (stats["branches"], stats["windows_damaged"]) == (2, 1)


@pytest.mark.parametrize("decoder", DECODERS)
def test_half_an_address_needs_a_context(decoder, data):
    """Only a context tells whether the upper half of the address before it still holds."""
    high, unchanged = b"\x9d" + bytes(7) + b"\x01", b"\x80"
    low = b"\x82" + source_address(CODE)[1:5] + b"\x30"
    fresh = recorder.Encoder().overflow().take() + layout.SYNC + b"\x01\x00"
    branches, result = decode(data, fresh + high + unchanged + low + b"\xf7", decoder)
    assert not branches and result.stats["windows_damaged"] == 1


@pytest.mark.parametrize("decoder", DECODERS)
def test_atoms_with_no_address_are_not_followed(decoder, data):
    after_trace_on = start().trace_on().atoms("EEE")
    after_exception = start().exception(CODE).atoms("EEE")
    for encoder in (after_trace_on, after_exception):
        assert not decode(data, encoder.take(), decoder)[0]


@pytest.mark.parametrize("decoder", DECODERS)
def test_nothing_is_decoded_before_trace_info(decoder, data):
    early = recorder.Encoder().overflow().raw(layout.SYNC).address(CODE, recorder.context())
    assert not decode(data, early.atoms("EEE").take(), decoder)[0]


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_change_of_context_gives_the_last_branch_its_target(decoder, data):
    trace = start().atoms("NE").context(recorder.context(el=1)).take()
    assert decode(data, trace, decoder)[0] == {CALL: 1}


@pytest.mark.parametrize("decoder", DECODERS)
def test_the_last_address_there_is(decoder, data):
    trace = start().atoms("N").trace_on().raw(b"\x9d\x7f\x7f" + struct.pack("<q", -1)[:6])
    branches, result = decode(data, trace.atoms("E").take(), decoder)
    assert not branches and "unmapped-code" in result.codes


def test_an_exception_at_a_returns_target_with_the_return_stack_on(data):
    """It crashed OpenCSD 1.3.3, which now leaves that stretch out and says so."""
    trace = start(FUNCTION).atoms("E").exception(CODE + 12, at_target=True).take()
    assert decode(data, trace, "auto", return_stack=True)[0] == {(FUNCTION + 4, CODE + 12): 1}
    branches, result = decode(data, trace, "opencsd", return_stack=True)
    assert not branches and result.codes & {"damaged-trace", "unsupported-trace"}


@pytest.mark.parametrize("decoder", DECODERS)
def test_no_byte_is_lost_twice(decoder, data):
    unmapped = start(0x1000).atoms("E").raw(b"\x70" * 1000).address(CODE).atoms("E")
    trace = start().atoms("E").raw(unmapped.raw(b"\x08").take()).take()
    stats = decode(data, trace, decoder)[1].stats
    assert 1000 < stats["bytes_unmapped"] + stats["bytes_damaged"] <= stats["trace_bytes"]
