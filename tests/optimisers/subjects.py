"""Six real programs, from Debian's sources, each with one input to record and another to try."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from xml.sax.saxutils import escape

from compilers.trials import Input, Subject

from .lua import LUA_FLAGS, lua_sources
from .sources import upstream_source

HERE = Path(__file__).resolve().parent


def _texts() -> tuple[bytes, bytes]:
    """Two manuals, each followed by its program's source."""
    lua, bzip2 = upstream_source("lua5.4"), upstream_source("bzip2")
    first = [lua / "doc/manual.html", *sorted(lua.glob("src/l[a-c]*.c"))]
    second = [bzip2 / "manual.html", bzip2 / "manual.xml", *sorted(bzip2.glob("*.c"))]
    return b"".join(map(Path.read_bytes, first)), b"".join(map(Path.read_bytes, second))


def _records(seed: int, count: int) -> list[dict[str, object]]:
    choose = random.Random(seed)
    words = [word for word in _texts()[seed % 2].decode("latin-1").split() if word.isascii()]

    def record(depth: int) -> dict[str, object]:
        at = choose.randrange(len(words) - 20)
        return {
            "name": choose.choice(words),
            "text": " ".join(words[at : at + choose.randrange(20)]),
            "open": choose.random() < 0.3,
            "parts": [record(depth - 1) for _ in range(choose.randrange(depth + 1))],
        }

    return [record(3) for _ in range(count)]


def lua() -> Subject:
    script = (HERE / "load.lua").read_bytes()
    inputs = (Input(["-", "50", seed], script) for seed in "12")
    return Subject("Lua", lua_sources(), LUA_FLAGS, *inputs)


def bzip2() -> Subject:
    names = "blocksort huffman crctable randtable compress decompress bzlib bzip2".split()
    files = [upstream_source("bzip2") / f"{name}.c" for name in names]
    return Subject("bzip2", files, [], *(Input(["-c"], text[:400_000]) for text in _texts()))


def lz4() -> Subject:
    home = upstream_source("lz4") / "lib"
    files = [home / "lz4.c", home / "lz4hc.c", HERE / "drivers/pack.c"]
    return Subject("LZ4", files, [f"-I{home}"], *(Input([], text) for text in _texts()))


def cjson() -> Subject:
    home = upstream_source("cjson")
    inputs = (Input([], json.dumps(_records(seed, 3000), indent=1).encode()) for seed in (1, 2))
    return Subject("cJSON", [home / "cJSON.c", HERE / "drivers/json.c"], [f"-I{home}"], *inputs)


def libyaml() -> Subject:
    home = upstream_source("libyaml")
    names = "api reader scanner parser writer emitter".split()
    files = [*(home / f"src/{name}.c" for name in names), home / "tests/example-reformatter.c"]
    flags = [f"-I{home}/include", '-DYAML_VERSION_STRING=""']
    flags += [f"-DYAML_VERSION_{part}=0" for part in ("MAJOR", "MINOR", "PATCH")]
    inputs = (Input([], json.dumps(_records(seed, 500), indent=1).encode()) for seed in (1, 2))
    return Subject("LibYAML", files, flags, *inputs)


def tinyxml2() -> Subject:
    def element(record: dict[str, object]) -> str:
        name, text = (escape(str(record[key]), {'"': "&quot;"}) for key in ("name", "text"))
        assert isinstance(record["parts"], list)
        parts = "".join(map(element, record["parts"]))
        return f'<item name="{name}" open="{record["open"]}">\n <p>{text}</p>\n{parts}</item>\n'

    home = upstream_source("tinyxml2")
    texts = (f"<all>{''.join(map(element, _records(seed, 2000)))}</all>" for seed in (1, 2))
    files = [home / "tinyxml2.cpp", HERE / "drivers/xml.cpp"]
    inputs = (Input([], text.encode()) for text in texts)
    return Subject("TinyXML-2", files, [f"-I{home}", "-lstdc++"], *inputs)


SUBJECTS: dict[str, Callable[[], Subject]] = {
    make.__name__: make for make in (lua, bzip2, lz4, cjson, libyaml, tinyxml2)
}
