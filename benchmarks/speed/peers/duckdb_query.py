"""One query over a table: python duckdb_query.py TABLE QUERY OUTPUT_FILE"""

import sys

import duckdb

table, query, output = sys.argv[1:]
db = duckdb.connect()
db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
db.execute(f"COPY (WITH input AS ({table}) {query}) TO '{output}' (FORMAT parquet)")
