#!/bin/sh
# Builds a program that records itself through jfrtool.h, and runs it in the current folder.
set -eu
cc -O2 -I"$(jfrtool path --include)" "$(dirname "$0")/phases.c" "$(jfrtool path)" -o phases
./phases
jfrtool convert slow-step.jfr --flat --top 5
