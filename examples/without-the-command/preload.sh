#!/bin/sh
# Records the example server with no jfrtool process beside it, into the current folder.
set -eu
cc -O2 -pthread "$(dirname "$0")/../server.c" -o server
LD_PRELOAD=$(jfrtool path) JFRTOOL_OPTIONS=interval=5ms,max-size=10MB,file=server.jfr ./server 1
jfrtool convert server.jfr --flat --top 5
