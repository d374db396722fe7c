"""One query over all CSV files of a folder: python duckdb_query.py INPUT QUERY OUTPUT_FILE"""

import sys

import duckdb

source, query, output = sys.argv[1:]
db = duckdb.connect()
db.execute("SET enable_progress_bar = false")
db.read_csv(f"{source}/*.csv").create_view("input")
db.execute(f"COPY ({query}) TO '{output}' (FORMAT parquet)")
