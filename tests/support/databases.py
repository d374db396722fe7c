"""Databases as another program sees them, with no SQLAlchemy, and data that is hard to export."""

import sqlite3
from collections import Counter
from contextlib import closing

import psycopg

PASSWORD = "s3cr@t/p:w?d#%41"
NAMES = [
    "007",
    "=1+1",
    "+4930123",
    "-2+3",
    "@home",
    "'=quoted",
    "a;b",
    'say "hi"',
    "back\\N",
    "\\.",
    "Zoë 😀",
]
NAMES += ["NULL", "1e5", "x'); DROP TABLE t--", "<r><t>a</t></r>", "_x0041_", "http://a.example", "a\uffffb"]
REVIEWS = [
    ("Moto: G3", "007", "positive", "Great phone |"),
    ("Moto: G3", "007", "positive", "Great phone |"),
    ("Moto: G3", "007", "positive", "| excellent, I love it"),
    ("Moto: G3", "007", "negative", "=1+1 terrible, awful \x9b battery"),
    ("Nokia", "", "neutral", ""),
]
REVIEW_FILE = "product\tprice\tcomment\tshop\n" + "".join(f"{a}\t{b}\t{c}\tx\n" for a, b, _, c in REVIEWS)
SUMMARY = [("Moto: G3", "007", 4, 3, 1, 0, 0.3006), ("Nokia", "", 1, 0, 0, 1, 0.0)]


def quoted_log(names):
    return "".join('"{}";hub;2014-01-17\n'.format(name.replace('"', '""')) for name in names)


class Database:
    def sql(self, statement):
        with closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def counts(self, table="interactions"):
        rows = self.sql(f"SELECT source, target, day, count FROM {table}")
        found = Counter({(source, target, str(day)): count for source, target, day, count in rows})
        assert len(found) == len(rows), "a row is there twice"
        return found


class Sqlite(Database):
    def __init__(self, file):
        self.file, self.url = file, f"sqlite:///{file}"

    def connect(self):
        return sqlite3.connect(self.file, isolation_level=None)


class Postgres(Database):
    def __init__(self, port, name):
        self.port, self.name = port, name
        self.url = f"postgresql://ann:${{DB_PASSWORD}}@127.0.0.1:{port}/{name}"

    def connect(self):
        place = {"host": "127.0.0.1", "port": self.port, "dbname": self.name}
        return psycopg.connect(user="ann", password=PASSWORD, autocommit=True, **place)
