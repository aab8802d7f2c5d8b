"""A path as a stream of bytes: unpacked, and in UTF-8 if it is text."""

import codecs
import gzip
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from charset_normalizer import from_bytes

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.limits import ALWAYS_UNPACKED, MAX_PACKING

Stream = IO[bytes]
STDIN = "-"
_BLOCK = 1 << 20
_IN_MEMORY = 64 << 20  # a longer copy goes to a temporary file that has no name
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken
_TELLS_ENCODING = 32 << 20  # bytes; more than a spreadsheet program is likely to save
_NOT_ASCII = bytes(range(128, 256))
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
    head = stream.read(_TELLS_ENCODING)
    head = head.rstrip(_NOT_ASCII) if stream.read(1) else head  # so as not to cut a letter in two
    # Ids and codes look messy to the library, so no encoding is ruled out or ranked for that.
    found = from_bytes(head, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    encoding = min((match.encoding for match in found), key=_ENCODINGS.index, default="utf_8")
    stream.seek(0)
    if encoding == "cp1252":
        account.note(f"{name} is not in UTF-8, so it was read as Windows-1252.")
    if encoding != "utf_8":
        with or_not_text(name):
            stream = _copy(map(str.encode, codecs.iterdecode(blocks(stream), encoding)), stack)
    stream.seek(len(codecs.BOM_UTF8) if starts(stream, codecs.BOM_UTF8) else 0)
    return stream


@contextmanager
def or_not_text(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{name} has a NUL character, or is not text in UTF-8, UTF-16 or Windows-1252."
            " Save it again as CSV in UTF-8."
        ) from None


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
