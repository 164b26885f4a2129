"""Writes small PDF and docx files."""

import zipfile

from amicus.event_loop import run
from amicus.item import Item
from amicus.item_files import ItemFile
from amicus.tools.runner import run_tool

SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
ENCRYPTED = (
    f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >> /ID [<00> <00>]"
)


def drawn(*cells):
    """A page that draws each (x, line, text), in this order."""
    return "\n".join(f"BT /F 10 Tf {x} {750 - 12 * line} Td ({text}) Tj ET" for x, line, text in cells)


def page_of(*lines):
    return drawn(*((50, number, text) for number, text in enumerate(lines)))


def write_pdf(path, pages, trailer="", title=""):
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for page in pages:
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R "
            f"/Resources << /Font << /F {font} >> >> >>"
        )
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    objects.append(f"<< /Title ({title}) >>")
    trailer += f" /Info {len(objects)} 0 R"
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(text)}\n%%EOF\n"
    path.write_bytes((text + table + end).encode("cp1252"))
    return path


def write_docx(path, body):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        )
    return path


def item_with(*paths):
    return Item(output="x").with_attached([ItemFile.of(path) for path in paths])


def consult(tool, *paths, **arguments):
    """The tool's evidence for an item with these files."""
    return run(run_tool(tool, item_with(*paths), tool.arguments.model_validate(arguments), cache=False))
