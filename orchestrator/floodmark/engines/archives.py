"""An archive that tasks get unpacked, as with Hadoop's `-archives`."""

from dataclasses import dataclass
from pathlib import Path

from floodmark.common.errors import SettingsError

ZIP_ENDINGS = (".zip", ".jar")
ENDINGS = (*ZIP_ENDINGS, ".tar", ".tar.gz", ".tgz")


@dataclass(frozen=True, slots=True)
class Archive:
    file: Path

    def unpack(self, folder: Path) -> None:
        import zipfile

        from floodmark.engines import processes

        folder.mkdir()
        try:
            if self.file.name.lower().endswith(ZIP_ENDINGS):
                with zipfile.ZipFile(self.file) as archive:
                    archive.extractall(folder)
                return
            # Hadoop runs tar too, which keeps links and refuses a member that would land outside the folder.
            finished = processes.run(["tar", "-xf", str(self.file), "-C", str(folder)])
            cause = finished.stderr if finished.status else ""
        except (zipfile.BadZipFile, RuntimeError) as error:
            cause = str(error)
        if cause:
            raise SettingsError(f"job: cannot unpack {self.file}: {' '.join(cause.split())}. Pack it again.")
