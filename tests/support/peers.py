"""Other JFR readers: the JDK's `jfr`, JMC's parser and async-profiler's `jfrconv`.

`.ci/install` puts what the system lacks in the folder that JFRTOOL_TEST_TOOLS names. The readers
give stacks as `{"root;leaf": events}`, named as by `convert --raw-names` but with no marker frames.
"""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from support.command import parse_collapsed
from support.requirements import need

TOOLS = Path(os.environ.get("JFRTOOL_TEST_TOOLS", Path.home() / ".cache/jfrtool-test-tools"))
JDK_VERSIONS = (17, 25)


def jdk_tool(version, name):
    releases = [*Path("/usr/lib/jvm").glob("*/release"), *TOOLS.glob("jdk*/lib/jvm/release")]
    found = [
        release.parent / "bin" / name
        for release in releases
        if re.search(rf'JAVA_VERSION="{version}[."]', release.read_text())
    ]
    return need(next(filter(Path.exists, found), None), f"JDK {version}")


def _jars(*names):
    return [need(next(TOOLS.glob(f"{name}-*.jar"), None), f"{name}.jar") for name in names]


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def java(*args, version=17):
    return _run(jdk_tool(version, "java"), *args)


def jfr(version, *args):
    return _run(jdk_tool(version, "jfr"), *args)


def jfr_summary(version, path):
    """`{event type: count}` for the types that have events."""
    rows = re.findall(r"^ (\S+) +(\d+) +\d+$", jfr(version, "summary", path), re.MULTILINE)
    counts = Counter()
    for name, count in rows:
        if name not in ("jdk.Metadata", "jdk.Checkpoint", "jdk.CheckPoint"):
            counts[name] += int(count)
    return +counts


def jfr_events(version, path, event):
    text = jfr(version, "print", "--json", "--stack-depth", 100_000, "--events", event, path)
    return [each["values"] for each in json.loads(text)["recording"]["events"]]


def _frame_name(method):
    owner = (method["type"]["name"] or "").replace("/", ".")
    is_native = not owner or method["descriptor"] in ("()L;", "(Lk;)L;", "()Lpython/Interpreter;")
    return method["name"] if is_native else f"{owner}.{method['name']}"


def jfr_stacks(version, path, event="jdk.ExecutionSample"):
    traces = filter(None, (values["stackTrace"] for values in jfr_events(version, path, event)))
    return Counter(
        ";".join(_frame_name(frame["method"]) for frame in reversed(trace["frames"]))
        for trace in traces
    )


def jmc_class_path():
    return os.pathsep.join(map(str, _jars("flightrecorder", "common", "lz4-java")))


def jmc_stacks(path, event="jdk.ExecutionSample"):
    source = Path(__file__).with_name("JmcStacks.java")
    return parse_collapsed(
        java("-Dfile.encoding=UTF-8", "-cp", jmc_class_path(), source, path, event)
    )


def jfrconv_stacks(path, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "stacks.collapsed"
        java("-jar", *_jars("jfr-converter"), *flags, "--dot", "-o", "collapsed", path, output)
        return parse_collapsed(re.sub(r"_\[[01ijk]\](?=[; ])", "", output.read_text()))
