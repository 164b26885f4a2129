"""The program that converts one PDF or docx file, and prints the result as JSON.

It is a process of its own because PDFium is not thread-safe, and because a damaged file can crash a parser or
take any amount of time and memory. It imports nothing of Amicus, so that it starts quickly.
"""

import io
import json
import re
import runpy
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

_XML = (".xml", ".rels")
_MAX_XML_BYTES = 50 * 10**6
_STRIKE_OFF = re.compile(rb'<w:d?strike w:val="(?:0|false|off)" ?/>')


def _with_single_strikes(archive: zipfile.ZipFile) -> io.BytesIO:
    """A copy of a document's XML in which double strikethrough, which mammoth ignores, is single."""
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for name in archive.namelist():
            if name.endswith(_XML):
                xml = _STRIKE_OFF.sub(b"", archive.read(name))
                target.writestr(name, re.sub(rb"(</?w:)dstrike", rb"\1strike", xml))
    return copy


def _read_docx(path: str) -> dict[str, Any]:
    import mammoth

    with Path(path).open("rb") as file:
        if file.read(4) == b"\xd0\xcf\x11\xe0":
            raise ValueError("it is encrypted, or is an old Word file")
        with zipfile.ZipFile(file) as archive:
            size = sum(part.file_size for part in archive.infolist() if part.filename.endswith(_XML))
            if size > _MAX_XML_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_XML_BYTES // 10**6} MB")
            document = _with_single_strikes(archive)
        result = mammoth.convert_to_html(
            document,
            style_map="p[style-name='Title'] => h1:fresh",
            include_embedded_style_map=False,
            convert_image=lambda image: [],
        )
    return {"html": result.value}


def _limit(seconds: int, memory: int) -> None:
    """Limits this process, where the operating system allows it."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))


def _convert(kind: str, path: str, seconds: int, memory: int, pages: int, characters: int) -> object:
    _limit(seconds, memory)
    try:
        if kind == "docx":
            return _read_docx(path)
        read_pdf = runpy.run_path(str(Path(__file__).with_name("pdf_text.py")))["read_pdf"]
        return read_pdf(path, pages, characters)
    except MemoryError:
        return {"error": "it needs too much memory"}
    except (ValueError, ImportError) as error:
        return {"error": str(error)}
    except Exception:
        return {"error": f"it is damaged, or is not a {kind} file"}


if __name__ == "__main__":
    json.dump(_convert(**json.load(sys.stdin)), sys.stdout)
