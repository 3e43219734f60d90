"""Which reader a file needs. Its first bytes decide, not its name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.core.text import listing
from bayessim.data.reading import typed_files
from bayessim.data.reading.delimited import read_delimited
from bayessim.data.reading.grid import Grid
from bayessim.data.reading.options import Options
from bayessim.data.reading.workbooks import read_workbook

_SIZE_LIMIT = "bytes in a table file"
_CHUNK_BYTES = 2**22
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp949", "cp1252"]
_ZIP = b"PK\x03\x04"
# The keys of these tables are regular expressions for the start of a file.
_COMPRESSED: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}
_TYPED = {
    rb"PAR1": typed_files.read_parquet,
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": typed_files.read_stata,
    rb"\$FL[23]": typed_files.read_spss,
}
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "an old or locked Excel file",
    rb"%PDF-": "a PDF file",
    rb"\x89HDF": "an HDF5 file",
    rb"CDF[\x01\x02\x05]": "a netCDF file",
    rb"SQLite format 3": "an SQLite database",
    rb"ARROW1|FEA1": "a Feather file",
    rb"ORC[\x00-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x93NUMPY": "a NumPy file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[XA][23]\n|X\n\x00\x00": "an R data file",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"MATLAB \d": "a MATLAB file",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb".{257}ustar[\x00 ]": "a tar archive",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
}
_NOT_READ_TEXT = {
    r'\s*(\{\s*"|\[\s*[\[{])': "a JSON file",
    r"(?i)\s*<(!doctype html|html|table)\b": "an HTML page",
    r"\s*<\?xml": "an XML file",
    r"version https://git-lfs": "a Git LFS pointer to a file that was not fetched",
    r"[+-]?\d+ +\d+:[-\d.e]+ +\d+:[-\d.e]+\s": "a LIBSVM file",
    r"(?s)(.{0,200}?[\x01-\x08\x0e-\x19]){4}": "a binary file of an unknown kind",
}
_SIGNATURE_CHARACTERS = 1000
_ARFF = re.compile(r"(\s*+%[^\r\n]*+)*+\s*+@relation\s", re.IGNORECASE)


def read_file(path: Path, options: Options, notes: list[str]) -> Grid:
    try:
        check_limit(_SIZE_LIMIT, path.stat().st_size)
        return _read_bytes(_unpacked(path.read_bytes()), options, notes)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file makes the libraries raise errors of many types
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"The table cannot be read: {cause}.") from None


def _read_bytes(data: bytes, options: Options, notes: list[str]) -> Grid:
    for signature, name in _NOT_READ.items():
        if re.match(signature, data, re.DOTALL):
            raise _not_read(name)
    for signature, reader in _TYPED.items():
        if re.match(signature, data):
            return Grid.of_frame(reader(data), first_row=1)
    if _is_workbook(data):
        return read_workbook(data, options, notes)
    if data.startswith(_ZIP) or any(re.match(signature, data) for signature in _COMPRESSED):
        raise InputError("The file is compressed twice; unpack it first.")

    text = _decoded(data, options.encoding, notes)
    if _ARFF.match(text):
        return Grid.of_frame(typed_files.read_arff(text), first_row=1)
    for pattern, name in _NOT_READ_TEXT.items():
        if re.match(pattern, text[:_SIGNATURE_CHARACTERS]):
            raise _not_read(name)
    return read_delimited(text, options, notes)


def _not_read(name: str) -> InputError:
    return InputError(f"This is {name}, a format that is not read; save it as CSV or xlsx.")


def _is_workbook(data: bytes) -> bool:
    return data.startswith(_ZIP) and "xl/workbook.xml" in _archive(data).namelist()


def _archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_limit(_SIZE_LIMIT, sum(member.file_size for member in archive.infolist()))
    return archive


def _unpacked(data: bytes) -> bytes:
    """The contents of a compressed file; any other as it is."""
    for signature, decompressor in _COMPRESSED.items():
        if re.match(signature, data):
            # It is measured first, so that a file past the limit is never held in memory.
            size, stream = 0, decompressor(io.BytesIO(data))
            while chunk := stream.read(_CHUNK_BYTES):
                size += len(chunk)
                check_limit(_SIZE_LIMIT, size)
            return decompressor(io.BytesIO(data)).read()
    if data.startswith(_ZIP) and not _is_workbook(data):
        return _only_member(data)
    return data


def _only_member(data: bytes) -> bytes:
    archive = _archive(data)
    names = archive.namelist()
    if "mimetype" in names:
        raise _not_read("an OpenDocument file")
    if "[Content_Types].xml" in names:
        raise _not_read("an Office file other than xlsx")
    files = [name for name in names if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if len(files) != 1:
        listed = listing(map(repr, files))
        raise InputError(f"This zip archive holds {len(files)} files ({listed}); unpack the table.")
    return archive.read(files[0])


def _decoded(data: bytes, encoding: str | None, notes: list[str]) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, so no amount of punctuation should rule an encoding out.
    candidates = [encoding] if encoding else _ENCODINGS
    matches = from_bytes(data, cp_isolation=candidates, threshold=100)
    # Bytes are hardly ever valid UTF-8 by chance, however odd the words that they spell.
    as_utf_8 = [match for match in matches if "utf_8" in match.could_be_from_charset]
    best = as_utf_8[0] if as_utf_8 else matches.best()
    if best is None:
        tried = encoding or "UTF-8, UTF-16, CP949 or Windows-1252"
        raise InputError(f"The file is not text in {tried}; name its encoding (--encoding).")
    if not encoding and best.encoding.startswith("cp") and not data.isascii():
        notes.append(f"Read as {best.encoding}; if names look wrong, give --encoding.")
    return str(best).removeprefix("\ufeff").replace("\0", "")
