#!/bin/sh
# Records a program before and after a change that slowed it, and lets `jfrtool diff` find out.
# Needs a JDK. Writes to the current folder, and exits 1, as it would in CI.
set -eu

record() {
    java -XX:StartFlightRecording="filename=$2,settings=profile" -Xlog:jfr+startup=off \
        -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints Orders "$1"
}

javac -d . "$(dirname "$0")/Orders.java"
record before before.jfr
record before again.jfr
record after after.jfr

echo "Two runs of the same program:"
jfrtool diff before.jfr again.jfr --top 5 --fail-over 5%

echo "Before and after the change:"
jfrtool diff before.jfr after.jfr --flame
jfrtool diff before.jfr after.jfr --top 5 --fail-over 5%
