"""A path as a stream of bytes: unpacked, and in UTF-8 if it is text."""

import codecs
import gzip
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.limits import ALWAYS_UNPACKED, MAX_PACKING

Stream = IO[bytes]
STDIN = "-"
_BLOCK = 1 << 20
_IN_MEMORY = 64 << 20  # a longer copy goes to a temporary file that has no name
DAMAGED_ARCHIVE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError, ValueError)


def name_of(path: Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def open_bytes(path: Path, stack: ExitStack) -> Stream:
    """The file's content, out of any gzip or one-file zip, in a stream that can seek."""
    name = name_of(path)
    try:
        stream: Stream = (
            sys.stdin.buffer if str(path) == STDIN else stack.enter_context(path.open("rb"))
        )
        if str(path) == STDIN or not stream.seekable():
            stream = _copy(blocks(stream), stack)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}. Check the path.") from None
    try:
        if starts(stream, b"\x1f\x8b"):
            return _unpack(
                gzip.GzipFile(mode="rb", fileobj=stream).read, size_of(stream), name, stack
            )
        if starts(stream, b"PK\x03\x04"):
            return _open_zip(stream, name, stack)
    except InputError:
        raise
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{name} cannot be unpacked ({error}). Save or fetch it again.") from None
    return stream


def as_utf8(stream: Stream, name: str, account: Account, stack: ExitStack) -> Stream:
    """The text in UTF-8, with the stream placed after any byte-order mark."""
    if (odd := _first_odd_block(stream)) is not None:
        stream.seek(0)
        encoding = _encoding(stream.read(4096), odd)
        stream.seek(0)
        try:
            stream = _copy(map(str.encode, codecs.iterdecode(blocks(stream), encoding)), stack)
            readable = _first_odd_block(stream) is None
        except UnicodeError:
            readable = False
        if not readable:
            raise InputError(
                f"{name} has a NUL character, or is not text in UTF-8, UTF-16 or Windows-1252."
                " Save it again as CSV in UTF-8."
            )
        if encoding == "cp1252":
            account.note(f"{name} is not in UTF-8, so it was read as Windows-1252.")
    stream.seek(len(codecs.BOM_UTF8) if starts(stream, codecs.BOM_UTF8) else 0)
    return stream


def blocks(stream: Stream, size: int = _BLOCK) -> Iterator[bytes]:
    return iter(partial(stream.read, size), b"")


def starts(stream: Stream, magic: bytes) -> bool:
    stream.seek(0)
    found = stream.read(len(magic)) == magic
    stream.seek(0)
    return found


def size_of(stream: Stream) -> int:
    size = stream.seek(0, 2)
    stream.seek(0)
    return size


def _first_odd_block(stream: Stream) -> bytes | None:
    """The first block that is not UTF-8 text."""
    stream.seek(0)
    decoder = codecs.getincrementaldecoder("utf-8")()
    block = b""
    try:
        for block in blocks(stream):
            if b"\0" in block:
                return block
            if decoder.getstate()[0] or not block.isascii():
                decoder.decode(block)
    except UnicodeDecodeError:
        return block
    return block if decoder.getstate()[0] else None


def _encoding(head: bytes, odd: bytes) -> str:
    from charset_normalizer import from_bytes

    wide = (
        head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or head.count(0) > len(head) / 8
    )
    allowed = ["utf_16", "utf_16_le", "utf_16_be"] if wide else ["cp1252"]
    best = from_bytes(odd, cp_isolation=allowed, threshold=10, enable_fallback=False).best()
    return best.encoding if best else "utf_8"


def _copy(parts: Iterator[bytes], stack: ExitStack) -> Stream:
    copy = stack.enter_context(SpooledTemporaryFile(_IN_MEMORY))  # noqa: SIM115
    for part in parts:
        copy.write(part)
    copy.seek(0)
    return copy


def _check_unpacked(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(ALWAYS_UNPACKED, MAX_PACKING * packed):
        raise InputError(
            f"{name} unpacks to over {ALWAYS_UNPACKED >> 20} MB and over {MAX_PACKING} times its"
            " size, which is the limit. If that is right, unpack it or save it as CSV first."
        )


def _unpack(read: Callable[[int], bytes], packed: int, name: str, stack: ExitStack) -> Stream:
    def parts() -> Iterator[bytes]:
        unpacked = 0
        while part := read(_BLOCK):
            unpacked += len(part)
            _check_unpacked(unpacked, packed, name)
            yield part

    return _copy(parts(), stack)


def _open_zip(stream: Stream, name: str, stack: ExitStack) -> Stream:
    """A workbook stays as it is. Any other archive stands for the one file in it."""
    packed = size_of(stream)
    archive = zipfile.ZipFile(stream)
    _check_unpacked(sum(member.file_size for member in archive.infolist()), packed, name)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return stream
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if len(members) != 1:
        raise InputError(f"{name} holds {listed(members)}. Unpack it and name the files to read.")
    return _unpack(archive.open(members[0]).read, packed, name, stack)
