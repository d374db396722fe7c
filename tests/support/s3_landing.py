"""The landing folder's twin whose output is in a bucket. Its input is local, or else there too."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from floodmark.storage.s3_output import S3Output
from tests.support.landing import Landing


class S3Landing(Landing):
    def __init__(self, folder, bucket):
        super().__init__(folder)
        self.bucket, self.top = bucket, f"s3://{bucket.name}"
        self.output = f"{self.top}/out"
        self.storage = S3Output(self.output)

    def upload(self, name, content):
        """From now on, the input is in the bucket."""
        self.input = f"{self.top}/in"
        self.bucket.put_object(Key=f"in/{name}", Body=content)

    def lose_ledger(self):
        """As on a new machine."""
        shutil.rmtree(Path(os.environ["XDG_STATE_HOME"], "floodmark"), ignore_errors=True)

    def lose(self, path):
        self.storage.delete(path)

    def objects(self, folder=""):
        """By path in the output, their content."""
        found = {}
        for file in self.storage.walk(folder):
            with self.storage.open(file.path) as stream:
                found[file.path] = stream.read()
        return found

    def results(self):
        copy = Path(tempfile.mkdtemp(dir=self.folder))
        (copy / "results").mkdir()
        for path, content in self.objects("results").items():
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            (copy / path).write_bytes(content)
        return copy / "results"


@pytest.fixture
def s3_landing(tmp_path, bucket):
    return S3Landing(tmp_path, bucket)


@pytest.fixture
def real_s3_landing(tmp_path, real_bucket):
    return S3Landing(tmp_path, real_bucket)
