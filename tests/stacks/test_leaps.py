"""Callers are missing rather than wrong, however control leaves a function."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import recorder
from recorder.cache import cache_dir, cached, digest
from stacks import checks, generated
from support import SANITIZED, convert
from support.truth_checks import decoded_branches, true_branches
from viewers import folded

SEEDS = range(int(os.environ.get("AUXPROF_SEEDS", 1 if SANITIZED else 3)))


@pytest.mark.parametrize("seed", SEEDS)
def test_mixed_programs_get_no_false_frame(data, seed):
    command = generated.command(data.parent, seed)
    variants = [{}, {"return_stack": True}, {"cpus": 3, "scope": "cpu", "quantum": 3001}]
    options = variants[(seed + seed // 3) % 3]
    # Signals and coroutines hide some callers. Giving none would be free of false frames too.
    assert checks.check_instants(data, command, **options) > 0.5
    assert checks.check_totals(data, command, **options) > 0.5


@pytest.mark.parametrize(
    "kind, seed, share", [("exception", 1, 1), ("longjmp", 2, 0.9), ("signal", 0, 0.5)]
)
def test_most_stacks_are_whole(data, kind, seed, share):
    command = generated.command(data.parent, seed, ["call", kind])
    assert checks.check_totals(data, command) >= share


def record_source(data, source, flavor="pie", stack_pointers=True, **options):
    file = data.with_name("app.c")
    file.write_text("#define APART __attribute__((noipa))\nvolatile int v;\n" + source)
    command = recorder.Command(recorder.build([file], flavor), stack_pointers=stack_pointers)
    return recorder.record(command, data, mode="full", **options)


def stacks_of(result, leaf):
    """From main on, or from where they begin."""
    stacks = [stack[1:] for stack in folded.parse(result.data) if stack[-1] == leaf]
    return {stack[stack.index("main") :] if "main" in stack else stack for stack in stacks}


RECURSION = """#include <setjmp.h>
jmp_buf recover;
APART void after(void) { v++; }
APART void eval(int n) {
    if (n == 4) { for (int i = 0; i < 50; i++) { if (!setjmp(recover)) eval(3); after(); } return; }
    if (!n) longjmp(recover, 1);
    eval(n - 1); v++;
}
int main(void) { eval(4); return v < 0; }
"""


def test_longjmp_lands_in_the_call_that_set_it(data):
    root = record_source(data, RECURSION).root
    result = convert(data, "--symfs", root, "-f", "folded")
    assert stacks_of(result, "after") == {("main", "eval", "after")}
    assert result.stats["stacks_whole"] == result.stats["instructions"]


def test_a_handlers_return_is_no_longjmp(data):
    """A function that has called setjmp in two places is open when the signal comes."""
    source = """#include <setjmp.h>
    #include <signal.h>
    jmp_buf one, two;
    APART void after(void) { v++; }
    APART void handler(int n) { v += n; }
    APART void inner(void) { raise(SIGUSR2); after(); v++; }
    APART void outer(void) { if (!setjmp(one) && !setjmp(two)) inner(); v++; }
    int main(void) { signal(SIGUSR2, handler); outer(); return v < 0; }"""
    result = convert(data, "--symfs", record_source(data, source).root, "-f", "folded")
    assert stacks_of(result, "after") == {("main", "outer", "inner", "after")}
    assert stacks_of(result, "handler") == {(folded.CUT, "handler")}
    assert "a signal handler starts a stack of its own" in result.stderr


COROUTINES = """#include <ucontext.h>
ucontext_t home, away[2]; char stacks[2][1 << 17]; int running;
APART void work(void) { v++; }
APART void yield(void) { swapcontext(&away[running], &home); v++; }
APART void first(void) { for (;;) { work(); yield(); } }
APART void second(void) { for (;;) { work(); yield(); } }
APART void resume(int n) { swapcontext(&home, &away[running = n]); v++; }
int main(void) {
    for (int n = 0; n < 2; n++) {
        getcontext(&away[n]);
        away[n].uc_stack = (stack_t){ .ss_sp = stacks[n], .ss_size = sizeof(stacks[n]) };
        makecontext(&away[n], n ? second : first, 0);
    }
    for (int i = 0; i < 600; i++) { resume(i % 3 == 0); work(); }
    return v < 0;
}
"""


def test_each_coroutine_keeps_its_own_stack(data):
    root = record_source(data, COROUTINES).root
    result = convert(data, "--symfs", root, "-f", "folded")
    assert stacks_of(result, "work") == {("main", "work"), ("first", "work"), ("second", "work")}
    assert 0 < result.stats["stacks_after_switch"] < result.stats["instructions"] / 20
    assert "which frame a longjmp or a switch of stacks went to" in result.stderr
    convert(data, "--symfs", root, "-o", data.with_name("timeline.json"))
    events = json.loads(data.with_name("timeline.json").read_text())["traceEvents"]
    ends, deepest = [], 0
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
        ends = [end for end in ends if end > event["ts"] + 1e-6] + [event["ts"] + event["dur"]]
        deepest = max(deepest, len(ends))
    assert 3 < deepest < 20


def test_a_coroutine_may_come_from_another_thread(data):
    """Both are suspended in yield(), and the second thread has seen only one of them."""
    source = COROUTINES.replace(
        "    for (int i = 0; i < 600; i++) { resume(i % 3 == 0); work(); }",
        "resume(0); pthread_t id; pthread_create(&id, 0, other, 0); pthread_join(id, 0);",
    ).replace("int main", "void *other(void *x) { resume(1); resume(0); return x; }\nint main")
    head = "#include <pthread.h>\nAPART void late(void) { v++; }\n"
    source = source.replace("&home); v++; }", "&home); late(); v++; }", 1)
    root = record_source(data, head + source).root
    result = convert(data, "--symfs", root, "-f", "folded")
    assert stacks_of(result, "late") == {(folded.CUT, "first", "yield", "late")}


def test_the_limit_on_open_calls_is_counted_and_said(data):
    source = """APART void down(int n) { if (n) down(n - 1); v++; }
    APART void after(void) { v++; }
    int main(void) { down(17000); after(); return v < 0; }"""
    truth = record_source(data, source, "static", False, truth="flat")
    result = convert(data, "--symfs", truth.root, "-f", "folded")
    assert stacks_of(result, "after") == {("main", "after")}
    assert result.codes == {"short-stacks"} and "limit of 16384 open calls" in result.stderr
    assert "raise the limit with --itrace=gN" in result.stderr
    counted = sum(n for name, n in result.stats.items() if name.startswith("stacks_"))
    under_start = sum(n for stack, n in folded.parse(result.data).items() if stack[1] == "_start")
    assert (counted, result.stats["stacks_whole"]) == (truth.total.instructions, under_start)


def go_program():
    source = Path(__file__).with_name("signals.go")
    settings = {"GOARCH": "arm64", "CGO_ENABLED": "0", "GOCACHE": str(cache_dir() / "go")}
    settings |= {"GOPATH": str(cache_dir() / "go-path"), "GO111MODULE": "off"}

    def build(path):
        subprocess.run(["go", "build", "-o", path, source], env=os.environ | settings, check=True)

    return recorder.install(cached(cache_dir() / f"go-{digest([source])}" / "signals", build))


def test_a_go_program_with_signals_decodes_exactly(data):
    command = recorder.Command(go_program(), signal_period=4999)
    options = {"scope": "cpu", "cpus": 2, "timestamps": True, "thread_id": "contextid"}
    truth = recorder.record(command, data, mode="full", **options)
    entry = command.program.elf.functions["runtime.sigtramp.abi0"].address
    assert truth.total.addresses()[recorder.Location(command.program.path, entry)] > 10
    branches, result = decoded_branches(data, truth, "--decoder=verify")
    assert branches == true_branches(truth.traced().branches)
    assert result.stats["windows_damaged"] == 0
    assert result.stats["instructions"] == truth.total.instructions
    # The source has these calls, and no others, between the program's own functions.
    pairs = Counter()
    for stack in folded.parse(convert(data, "--symfs", truth.root, "-f", "folded").data):
        names = [re.sub(r"^main\.", "", name) for name in stack if name.startswith("main.")]
        pairs.update(zip(names, names[1:]))
    calls = {("main.func1", "worker"), ("worker", "attempt"), ("worker", "spin")}
    calls |= {("attempt", "descend"), ("descend", "descend")}
    deferred = {("descend", "attempt.func1"), ("attempt", "attempt.func1")}
    assert calls <= pairs.keys() <= calls | deferred
