"""For each second of a recording: the busiest thread, and the function that it spent most in.

jfrtool convert rec.jfr --parquet
python busiest.py rec.parquet
"""

import sys

import duckdb

QUERY = """
WITH by_function AS (
    SELECT date_trunc('second', time) AS second, thread, leaf, sum(weight) AS weight
    FROM read_parquet($path)
    GROUP BY ALL
)
SELECT second, thread, sum(weight) AS total, max(weight) / total, arg_max(leaf, weight)
FROM by_function
GROUP BY second, thread
QUALIFY row_number() OVER (PARTITION BY second ORDER BY total DESC) = 1
ORDER BY second
"""

for second, thread, total, share, leaf in duckdb.execute(QUERY, {"path": sys.argv[1]}).fetchall():
    print(f"{second:%H:%M:%S}  {thread:24}  {total:8}  {share:4.0%}  {leaf}")
