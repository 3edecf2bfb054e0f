"""Builds small PDF files from content streams."""

import textwrap
import zlib

TDM_METADATA = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:tdm="http://www.w3.org/ns/tdmrep/"><tdm:reservation>1</tdm:reservation>'
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)
SCANNED_PAGE = "q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
FONT_NAMES = {"body": "Helvetica", "bold": "Helvetica-Bold", "code": "Courier", "legacy": "KrutiDev010"}
_FIRST_MAPPED_CODE = 0xC0


def draw_text(text, x=72, y=700, size=10, font="body"):
    escaped_text = text.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
    return f"BT /{font} {size} Tf {x} {y} Td ({escaped_text}) Tj ET\n"


def draw_lines(lines, x=72, y=700, size=10, font="body"):
    """An empty line leaves a gap."""
    return "".join(draw_text(line, x, y - 1.2 * size * index, size, font) for index, line in enumerate(lines) if line)


def wrap_text(text, width=90):
    """Return the lines of `text`, with an empty one after each paragraph."""
    return [
        line
        for paragraph in text.split("\n")
        for line in [*textwrap.wrap(paragraph, width, break_on_hyphens=False), ""]
    ]


def make_text_pdf(text, xmp=None):
    return make_pdf([draw_lines(wrap_text(text))], xmp=xmp)


def make_pdf(pages, xmp=None, info=""):
    """`pages` are content streams. Their non-ASCII characters get spare codes, which a ToUnicode map translates."""
    characters = sorted({character for character in "".join(pages) if not character.isascii()})
    codes = {ord(character): code for code, character in enumerate(characters, _FIRST_MAPPED_CODE)}
    mappings = " ".join(f"<{code:02x}> <{chr(ordinal).encode('utf-16-be').hex()}>" for ordinal, code in codes.items())
    fonts = " ".join(
        f"/{key} <</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding/ToUnicode 3 0 R>>"
        for key, name in FONT_NAMES.items()
    )
    page_references = " ".join(f"{6 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{'/Metadata 4 0 R' if xmp else ''}>>".encode(),
        f"<</Type/Pages/Count {len(pages)}/Kids[{page_references}]/Resources<</Font<<{fonts}>>>>>>".encode(),
        _make_stream(f"begincmap {len(codes)} beginbfchar {mappings} endbfchar endcmap".encode()),
        _make_stream((xmp or "").encode()),
        f"<<{info}>>".encode(),
    ]
    for index, page in enumerate(pages):
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {7 + 2 * index} 0 R>>".encode())
        objects.append(_make_stream(page.translate(codes).encode("latin-1")))
    body = bytearray(b"%PDF-1.7\n")
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R/Info 5 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return bytes(body + (table + trailer).encode())


def _make_stream(content):
    compressed = zlib.compress(content)
    return b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(compressed), compressed)
