"""One decompressor for each kind of compression. Each is imported only for its own files."""

from __future__ import annotations

import sys
import zlib
from functools import lru_cache
from importlib.util import find_spec
from types import ModuleType
from typing import IO, Any, Callable, Generator, Iterator

from floodmark_tasks import BLOCK, Unsound

Unpacker = Callable[[IO[bytes]], Iterator[bytes]]
"""Gives blocks of bounded size. For damaged input, it raises whatever its library does."""

_STEP = 1 << 16
_MEMORY_BITS = 31
"""A stream of xz or zstd may ask for a window of up to 2 GiB, which is the most that their commands write."""
_USUAL_GZIP_HEADER = 4096
_LZ4_LEGACY = b"\x02\x21\x4c\x18"
_LZ4_LEGACY_BLOCK = 8 << 20
_SNAPPY_START = b"\xff\x06\0\0sNaPpY"
_LARGEST_HADOOP_BLOCK = 64 << 20
"""Hadoop's default is 256 KiB."""


def zstd_module() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def gzip(stored: IO[bytes]) -> Iterator[bytes]:
    return _streams(stored, _gzip_inflater, padding=b"\0")


def deflate(stored: IO[bytes]) -> Iterator[bytes]:
    return _streams(stored, lambda _: _inflater(gzipped=False))


def bzip2(stored: IO[bytes]) -> Iterator[bytes]:
    import bz2

    return _streams(stored, lambda _: bz2.BZ2Decompressor())


def xz(stored: IO[bytes]) -> Iterator[bytes]:
    import lzma

    return _streams(stored, lambda _: lzma.LZMADecompressor(lzma.FORMAT_XZ, 1 << _MEMORY_BITS), padding=b"\0")


def zstd(stored: IO[bytes]) -> Iterator[bytes]:
    module = zstd_module()
    window = module.DecompressionParameter.window_log_max
    options = {window: min(_MEMORY_BITS, window.bounds()[1])}
    try:
        yield from _streams(stored, lambda _: module.ZstdDecompressor(options=options))
    except module.ZstdError as error:
        # The library tells its errors apart only by their text.
        if "Dictionary mismatch" in str(error):
            raise Unsound("it was packed with a dictionary; unpack it with `zstd -d -D`") from error
        if "Allocation error" in str(error):
            raise MemoryError from error
        raise


def lz4(stored: IO[bytes]) -> Iterator[bytes]:
    """What the command `lz4` writes: frames, or with `-l` the legacy format, joined in any order."""
    from lz4.frame import LZ4FrameDecompressor

    rest = b""
    while rest := rest + stored.read(max(0, len(_LZ4_LEGACY) - len(rest))):
        if rest.startswith(_LZ4_LEGACY):
            rest = yield from _legacy_lz4(stored, rest[len(_LZ4_LEGACY) :])
        else:
            rest = yield from _stream(stored, LZ4FrameDecompressor(), rest)


def brotli(stored: IO[bytes]) -> Iterator[bytes]:
    import brotli as library

    stream, more = library.Decompressor(), stored.read(_STEP)
    if more.startswith(b"\x11"):
        raise Unsound("it was packed with --large_window; unpack it, or pack it without that option")
    try:
        while True:
            yield (block := stream.process(more, output_buffer_limit=BLOCK))
            if stream.is_finished():
                break
            # The decoder may still hold output when it can take more input, so it is drained first.
            more = b"" if block or not stream.can_accept_more_data() else _more(stored)
        if stored.read(1):
            raise library.error
    except library.error as error:
        # The library does not say where a stream ended, so it cannot tell these two apart.
        raise ValueError("it is damaged, or is several streams of brotli joined") from error


def snappy(stored: IO[bytes]) -> Iterator[bytes]:
    """Snappy's framing format. A chunk is its type, its length in three bytes, and its data."""
    import cramjam

    if stored.read(len(_SNAPPY_START)) != _SNAPPY_START:
        raise ValueError("it does not start as snappy's framing format does")
    while first := stored.read(1):
        head = first + _exactly(stored, 3)
        chunk = head + _exactly(stored, int.from_bytes(head[1:], "little"))
        yield bytes(cramjam.snappy.decompress(_SNAPPY_START + chunk))


def hadoop_lz4(stored: IO[bytes]) -> Iterator[bytes]:
    from lz4.block import decompress

    return _hadoop_blocks(stored, lambda chunk, most: decompress(chunk, uncompressed_size=most))


def hadoop_snappy(stored: IO[bytes]) -> Iterator[bytes]:
    from cramjam import snappy

    def decompress(chunk: bytes, most: int) -> bytes:
        if snappy.decompress_raw_len(chunk) > most:
            raise ValueError("a chunk is longer than its block")
        return bytes(snappy.decompress_raw(chunk))

    return _hadoop_blocks(stored, decompress)


def _gzip_inflater(start: bytes) -> Any:
    """isal misreads a header with optional fields that comes in two pieces, so zlib reads such a member."""
    bits = zlib.MAX_WBITS + 16
    has_whole_header = zlib.decompressobj(bits).decompress(start[:_USUAL_GZIP_HEADER], 1)
    return _inflater(gzipped=True) if has_whole_header else _Zlib(bits)


def _inflater(*, gzipped: bool) -> Any:
    """floodmark has isal, which is twice as fast. A cluster's node may have only zlib."""
    if not _has_isal():
        return _Zlib(zlib.MAX_WBITS + 16 * gzipped)
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP if gzipped else igzip_lib.DECOMP_ZLIB)


@lru_cache(maxsize=None)
def _has_isal() -> bool:
    return find_spec("isal") is not None


class _Zlib:
    """zlib's decompressor, with the interface that all the others have."""

    def __init__(self, window_bits: int) -> None:
        self._stream = zlib.decompressobj(window_bits)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, most: int) -> bytes:
        block = self._stream.decompress(self._stream.unconsumed_tail + data, most)
        self.needs_input = len(block) < most
        self.eof, self.unused_data = self._stream.eof, self._stream.unused_data
        return block


def _streams(stored: IO[bytes], begin: Callable[[bytes], Any], padding: bytes = b"") -> Iterator[bytes]:
    """Read joined streams to the last byte. `begin` gets the start of each, and `padding` may follow each.

    `bz2.open` and `lzma.open` would take a later stream with a damaged header for the end of the file.
    """
    rest, is_first = b"", True
    while rest := rest or stored.read(_STEP):
        if is_first or (rest := rest.lstrip(padding)):
            rest = yield from _stream(stored, begin(rest), rest)
        is_first = False


def _stream(stored: IO[bytes], stream: Any, start: bytes) -> Generator[bytes, None, bytes]:
    """Read one stream, and return the bytes that were read beyond its end."""
    yield stream.decompress(start, BLOCK)
    while not stream.eof:
        wanted = stream.needs_input
        more = stored.read(_STEP) if wanted else b""
        block = stream.decompress(more, BLOCK)
        if wanted and not (more or block or stream.eof):
            raise EOFError("it ends in the middle of a stream")
        yield block
    return stream.unused_data or b""


def _legacy_lz4(stored: IO[bytes], start: bytes) -> Generator[bytes, None, bytes]:
    """Each block starts with its packed length. A number too large for that is the next stream's start."""
    from lz4.block import decompress

    while start := start or stored.read(1):
        start += _exactly(stored, 4 - len(start))
        if (end := 4 + int.from_bytes(start[:4], "little")) > 2 * _LZ4_LEGACY_BLOCK:
            break
        start += _exactly(stored, end - len(start))
        yield decompress(start[4:end], uncompressed_size=_LZ4_LEGACY_BLOCK)
        start = start[end:]
    return start


def _hadoop_blocks(stored: IO[bytes], decompress: Callable[[bytes, int], bytes]) -> Iterator[bytes]:
    """A block is its unpacked length, then chunks that each start with their packed length."""

    def length(first: bytes = b"") -> int:
        if (size := int.from_bytes(first + _exactly(stored, 4 - len(first)), "big")) > _LARGEST_HADOOP_BLOCK:
            raise ValueError("it is not in Hadoop's block format, or has a block of over 64 MiB")
        return size

    while first := stored.read(1):
        left = length(first)
        while left:
            block = decompress(_exactly(stored, length()), left)
            left -= len(block)
            yield block


def _exactly(stored: IO[bytes], size: int) -> bytes:
    """Nothing is read if `size` is negative."""
    if len(data := stored.read(max(0, size))) < size:
        raise EOFError("it ends in the middle of a block")
    return data


def _more(stored: IO[bytes]) -> bytes:
    if not (data := stored.read(_STEP)):
        raise EOFError("it ends in the middle of a stream")
    return data
