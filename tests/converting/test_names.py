"""What frames are called, and the flags that shape them."""

import pytest

from jfrtool.formats.jfr.standard_types import KERNEL_DESCRIPTOR, NATIVE_DESCRIPTOR
from jfrtool.formats.names import Naming
from support.command import collapsed
from support.recordings import ChunkBuilder, write

LAMBDA_SUFFIXES = [
    *("$7/123", "+0x7f00/9", "$87+0x7f5c/4365", "$87+0x7f5c", "$87.0x7f5c", ".0x7f5c", "/0x7f5c"),
    *("$37+0x00007fec5006dd30.1349277854", "$12", ""),
]


@pytest.mark.parametrize(
    ("owner", "expected"),
    [
        *((f"a/A$$Lambda{suffix}", "a.A$$Lambda") for suffix in LAMBDA_SUFFIXES),
        ("sun/reflect/GeneratedMethodAccessor12", "sun.reflect.GeneratedMethodAccessor"),
        ("java/lang/invoke/LambdaForm$MH/0x000c4400", "java.lang.invoke.LambdaForm$MH"),
        ("java/lang/invoke/LambdaForm$DMH/1282788025", "java.lang.invoke.LambdaForm$DMH"),
        ("a/Hidden+0x00007f00/77", "a.Hidden"),
        ("jdk/proxy2/$Proxy31", "jdk.proxy.$Proxy"),
        ("a/Outer$1", "a.Outer$1"),
        ("a/v2/Base64", "a.v2.Base64"),
        ("a/A$$Lambdas2", "a.A$$Lambdas2"),
    ],
)
def test_run_specific_suffixes_go(owner, expected):
    assert Naming().method(owner, "run", "()V", "", 0).name == f"{expected}.run"
    raw = Naming(raw_names=True).method(owner, "run", "()V", "", 0).name
    assert raw == owner.replace("/", ".") + ".run"


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("_ZN3geo5Shape4areaEi", "geo::Shape::area"),
        ("_ZN3geo5Shape4areaEi.cold", "geo::Shape::area"),
        ("_Z3addIiET_S0_S0_", "add<int>"),
        ("_ZN3geo4loadEv@plt", "geo::load@plt"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_RNvCs1234_7mycrate3run", "mycrate::run"),
        ("_Zombie", "_Zombie"),
        ("libz.so.1+0x1234", "libz.so.1+0x1234"),
    ],
)
def test_symbols_are_demangled(symbol, expected):
    assert Naming().method("lib.so", symbol, NATIVE_DESCRIPTOR, "Native", 0).name == expected
    assert Naming(raw_names=True).method("lib.so", symbol, NATIVE_DESCRIPTOR, "", 0).name == symbol


SHAPES = {
    "": "a.b.Main.run;a.b.Main.get;geo::load;schedule",
    "-s": "Main.run;Main.get;geo::load;schedule",
    "-g": "a.b.Main.run();a.b.Main.get(int, java.lang.String[]);geo::load(int);schedule",
    "-g -s": "Main.run();Main.get(int, String[]);geo::load(int);schedule",
    "-a": "a.b.Main.run_[0];a.b.Main.get_[i];geo::load;schedule_[k]",
    "--lines": "a.b.Main.run:12;a.b.Main.get;geo::load;schedule",
    "--raw-names": "a.b.Main.run;a.b.Main.get;_ZN3geo4loadEi;schedule",
    "--reverse -t": "[main tid=100];schedule;geo::load;a.b.Main.get;a.b.Main.run",
    "--processes -t -s": "[java pid=42];[main tid=100];Main.run;Main.get;geo::load;schedule",
}


@pytest.mark.parametrize("flags", SHAPES)
def test_shaping(tmp_path, flags):
    chunk = ChunkBuilder().event("jdk.JVMInformation", pid=42)
    frames = [
        chunk.frame("a/b/Main", "run", line=12, type="Interpreted"),
        chunk.frame("a/b/Main", "get", "(I[Ljava/lang/String;)V", line=-1, type="Inlined"),
        chunk.frame("libgeo.so", "_ZN3geo4loadEi", NATIVE_DESCRIPTOR, type="C++"),
        chunk.frame("", "schedule", KERNEL_DESCRIPTOR, type="Kernel"),
    ]
    path = write(tmp_path / "rec.jfr", chunk.sample(frames))
    assert collapsed(path, *flags.split()) == {SHAPES[flags]: 1}


def test_one_lambda_and_one_method_are_one_frame_each(tmp_path):
    chunk = ChunkBuilder()
    for suffix, mode in (("$7/123", "Interpreted"), ("+0x7f00/9", "JIT compiled")):
        chunk.sample([chunk.frame(f"A$$Lambda{suffix}", "run", type=mode)])
    assert collapsed(write(tmp_path / "rec.jfr", chunk)) == {"A$$Lambda.run": 2}
