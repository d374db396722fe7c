"""The engines that the contract runs against, and a short way to give one a job."""

import itertools

import pytest

from floodmark.engines.base import Source, Work
from floodmark.engines.hadoop import HadoopEngine
from floodmark.engines.local import LocalEngine
from floodmark.sources.compression import StoredContent
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.local import LocalStorage
from tests.support.cluster import BIN, WEBHDFS


@pytest.fixture
def local_backend(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    return LocalEngine(workers=2), LocalStorage(tmp_path / "in"), LocalStorage(tmp_path / "out")


@pytest.fixture
def hadoop_backend(hdfs_folder):
    storages = (HdfsStorage(f"hdfs://{hdfs_folder}/{name}", [WEBHDFS]) for name in ("in", "out"))
    return HadoopEngine(hadoop=str(BIN / "hadoop"), pig=str(BIN / "pig")), *storages


@pytest.fixture(params=["local", pytest.param("hadoop", marks=pytest.mark.cluster)])
def backend(request):
    """(engine, input storage, output storage), from the fixture `<param>_backend`."""
    return request.getfixturevalue(f"{request.param}_backend")


class Bench:
    def __init__(self, backend, folder):
        self.engine, self.input, self.output = backend
        self._folder = folder
        self._numbers = itertools.count()

    def work(self, files, layouts=None, **changes):
        """Deliver `files`, which maps names to stored bytes."""
        sources = []
        for name, stored in files.items():
            self.input.write(name, [stored])
            content = StoredContent(self.input, name, len(stored))
            length = sum(map(len, content.blocks()))
            sources.append(
                Source(name, len(stored), length, (layouts or {}).get(name, ""), plain=content.plain)
            )
        number = next(self._numbers)
        scratch = self._folder / f"scratch-{number}"
        scratch.mkdir()
        return Work(self.input, sources, self.output, f"_tmp/work-{number}", scratch, **changes)

    def parts(self, outcome):
        contents = []
        for part in outcome.parts:
            with part.storage.open(part.path) as stream:
                contents.append(stream.read(1 << 30))
        return contents

    def run(self, job, files, **changes):
        """All that the job wrote."""
        return b"".join(self.parts(self.engine.streaming(job, self.work(files, **changes))))


@pytest.fixture
def bench(backend, tmp_path):
    return Bench(backend, tmp_path)


@pytest.fixture
def local(local_backend, tmp_path):
    return Bench(local_backend, tmp_path)


@pytest.fixture
def hadoop(hadoop_backend, tmp_path):
    return Bench(hadoop_backend, tmp_path)
