"""The text that `vernacorpus.extract` gives for a PDF, and the files that it rejects."""

import io
import random

import pypdf
import pytest
from pdf_files import (
    SCANNED_PAGE,
    TDM_METADATA,
    draw_lines,
    draw_text,
    make_pdf,
    make_text_pdf,
    wrap_text,
)
from support import generate_documents, get_article_text

import vernacorpus
from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.pdf import MAX_PDF_BYTES, PdfError, read_pdf
from vernacorpus_core.text.pdf.bidi import sort_logically
from vernacorpus_core.text.pdf.damage import describe_damage
from vernacorpus_core.text.pdf.line_breaks import LineJoiner
from vernacorpus_core.text.pdf.model import MAX_PDF_PAGES

TEXT = get_article_text("pl-PL")


def extract_pages(*pages, **options):
    return vernacorpus.extract(make_pdf(pages, **options), url="https://a.example/file")


@pytest.mark.parametrize("column_count", [2, 3])
@pytest.mark.parametrize("drawing_order", ["by column", "by row", "last column first"])
def test_paragraphs_continue_across_columns_and_pages(column_count, drawing_order):
    paragraphs = "\n".join(generate_documents("es-MX", 6)).split("\n")
    lines = wrap_text("\n".join(paragraphs), 84 // column_count)
    row_count = 20
    page_length = row_count * column_count
    pages = []
    for page_index, start in enumerate(range(0, len(lines), page_length)):
        cells = [(*divmod(index, row_count), line) for index, line in enumerate(lines[start : start + page_length])]
        if drawing_order != "by column":
            cells.sort(key=lambda cell: cell[1] if drawing_order == "by row" else -cell[0])
        body = "".join(
            draw_text(line, 50 + column * 500 // column_count, 740 - 12 * row) for column, row, line in cells
        )
        pages.append(draw_text(f"- {page_index + 1} -", 290, 40) + draw_text("Informe anual", 50, 800) + body)
    content = extract_pages(*pages)
    assert content.text.split() == " ".join(paragraphs).split()
    assert len(set(content.blocks) & set(paragraphs)) >= 0.7 * len(paragraphs)


def test_headers_that_name_their_section_are_removed():
    texts = generate_documents("pl-PL", 6)
    pages = [
        draw_text(name, 72, 800) + draw_text(str(number), 500, 800) + draw_lines(wrap_text(text), y=750)
        for number, (name, text) in enumerate(
            zip(["Alfa", "Beta", "Gamma", "Delta", "Zeta", "Eta"], texts, strict=True), 3
        )
    ]
    assert extract_pages(*pages).text == "\n".join(texts)


def test_headings_lists_code_tables_and_exponents():
    page = (
        draw_text("Results", size=16, font="bold", y=740)
        + draw_lines(["• First item", "• Second item"], y=710)
        + draw_text("if ready:", font="code", y=670)
        + draw_text("start()", x=96, font="code", y=658)
        + "".join(draw_text(cell, x, 620) for cell, x in (("Skarv", 72), ("14:30", 200)))
        + "BT /body 10 Tf 72 580 Td (It holds 3 × 10) Tj /body 7 Tf 4 Ts (6) Tj /body 10 Tf 0 Ts ( litres.) Tj ET"
        + " BT /bold 60 Tf 0.7 0.7 -0.7 0.7 200 200 Tm (DRAFT) Tj ET"
    )
    content = extract_pages(page, info="/Title(Water report)/CreationDate(D:20240506120000Z)")
    assert list(zip(content.blocks, content.kinds, strict=True)) == [
        ("Results", BlockKind.HEADING),
        ("First item", BlockKind.ITEM),
        ("Second item", BlockKind.ITEM),
        ("if ready:\n    start()", BlockKind.CODE),
        ("Skarv\t14:30", BlockKind.ROW),
        ("It holds 3 × 10^6 litres.", BlockKind.PARAGRAPH),
    ]
    assert (content.title, content.published) == ("Water report", "2024-05-06")
    assert content.markdown.startswith("# Results\n\n- First item\n- Second item\n")


def test_a_table_with_wide_cells_is_read_by_row():
    rows = [(f"Ministry of Agriculture {index}", f"Annual report on forests {index}") for index in range(6)]
    page = "".join(
        draw_text(cell, 72 + 200 * column, 600 - 12 * index)
        for index, row in enumerate(rows)
        for column, cell in enumerate(row)
    )
    assert extract_pages(page).blocks == ["\t".join(row) for row in rows]


def test_rotated_page():
    assert extract_pages("0 1 -1 0 800 0 cm " + draw_lines(wrap_text(TEXT))).text == TEXT


def test_vertical_text_is_read_from_the_right():
    columns = ["これは縦書きの文章で右から左へ", "と読みます。"]
    page = "".join(
        draw_text(character, 400 - 16 * column, 600 - 10 * row)
        for column, text in enumerate(columns)
        for row, character in enumerate(text)
    )
    assert extract_pages(page).text == "".join(columns)


@pytest.mark.parametrize(
    ("lines", "expected_text"),
    [
        (["die Verwal-", "tung"], "die Verwaltung"),
        (["a well-known and well-", "known fact"], "a well-known and well-known fact"),
        (["Ein- und Ausgabe, Vor-", "und Nachteile"], "Ein- und Ausgabe, Vor- und Nachteile"),
        (["das Debian-", "System"], "das Debian-System"),
        (["1990-", "1995"], "1990-1995"),
        (["see https://a.example/", "path"], "see https://a.example/path"),
        (["图书", "馆"], "图书馆"),
        (["프로젝트 프로", "젝트 목표", "그리고"], "프로젝트 프로젝트 목표 그리고"),
    ],
)
def test_line_breaks_are_undone(lines, expected_text):
    assert LineJoiner(lines).join_lines(lines) == expected_text


def test_right_to_left_lines_are_in_logical_order():
    assert extract_pages(draw_text(".(שדח) 3.5 הסרג תא ונמסרפ")).text == "פרסמנו את גרסה 3.5 (חדש)."
    assert sort_logically(list(".2024 תנשב Open Data םולש"), is_right_to_left=True) == "שלום Open Data בשנת 2024."
    assert sort_logically(list("He said םלוע םולש twice"), is_right_to_left=False) == "He said שלום עולם twice"


def test_actual_text_replaces_its_glyphs_once():
    actual_text = "कि".encode("utf-16-be").hex()
    page = f"BT /body 10 Tf 72 600 Td /Span<</ActualText<feff{actual_text}>>>BDC (ि) Tj (क) Tj EMC (ताब) Tj ET"
    assert extract_pages(page).text == "किताब"


@pytest.mark.parametrize(
    ("intact_text", "damaged_text"),
    [
        ("किसी विषय पर विचार किया", "िकसी िवषय पर िवचार िकया"),
        ("দেশের মানুষ বেশি", "েদেশর মানুষ েবিশ"),
        ("การทำงานที่สำคัญ", "การท างานที่ส าคัญ"),
        ("ប្រទេសកម្ពុជា", "ប្ េទសកម្ ុជា"),
        ("الجمعية الوطنية", "ةينطولا ةيعمجلا"),
        ("الأمم والإعلام", "األمم واإلعالم"),
        ("שלום עולם", "םלוע םולש"),
        ("first official file", "first of\ufffdcial file of the public administration"),
    ],
)
def test_damage_is_detected_by_spelling(intact_text, damaged_text):
    assert describe_damage(f"{intact_text} " * 10) is None
    assert describe_damage(f"{damaged_text} " * 10)


def make_encrypted_pdf(password, xmp=None):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(make_text_pdf(TEXT, xmp)))
    writer.encrypt(password, "owner", algorithm="AES-128")
    output = io.BytesIO()
    writer.write(output)
    return output.getvalue()


@pytest.mark.parametrize(
    ("make_body", "expected_reason"),
    [
        (lambda: make_pdf([SCANNED_PAGE]), "needs_ocr"),
        (lambda: make_pdf([SCANNED_PAGE + " " + draw_text("Scanned copy")] * 2 + [draw_text(TEXT[:80])]), "needs_ocr"),
        (lambda: make_pdf([""]), "no_text"),
        (lambda: make_pdf([draw_text("Hkkjr ljdkj dk jkti=", font="legacy")]), "damaged_text"),
        (lambda: make_text_pdf("\ue001\ue002\ue003 \ue004\ue005 " * 20), "damaged_text"),
        (lambda: make_encrypted_pdf("secret"), "encrypted"),
        (lambda: b"%PDF-1.7 and nothing else", "broken_record"),
        (lambda: make_pdf([""] * (MAX_PDF_PAGES + 1)), "too_large"),
        (lambda: b"%PDF-" + bytes(MAX_PDF_BYTES), "too_large"),
    ],
)
def test_unusable_files_are_rejected(make_body, expected_reason):
    with pytest.raises(PdfError) as raised:
        vernacorpus.extract(make_body(), url="https://a.example/file")
    assert raised.value.reason == expected_reason


def test_the_next_file_is_read_after_a_timeout():
    result = read_pdf(make_pdf([draw_lines(wrap_text(TEXT))] * 500), cpu_seconds=0.01)
    assert (result.error.reason, result.is_tdm_reserved) == ("too_large", None)
    assert read_pdf(make_text_pdf(TEXT)).content.text == TEXT


def test_corrupt_files_give_text_or_a_reason():
    rng = random.Random(0)
    for _ in range(40):
        body = bytearray(make_text_pdf(TEXT))
        for _ in range(5):
            body[rng.randrange(9, len(body))] = rng.randrange(256)
        result = read_pdf(bytes(body))
        assert result.content.blocks or result.error.reason != "worker_crash"


@pytest.mark.parametrize(
    ("xmp", "is_reserved"),
    [
        (TDM_METADATA, True),
        (TDM_METADATA.replace("tdm:", "t:").replace(":tdm", ":t"), True),
        ('<rdf:Description xmlns:tdm="http://www.w3.org/ns/tdmrep/" tdm:reservation="1"/>', True),
        (TDM_METADATA.replace(">1<", ">0<"), False),
        (None, False),
    ],
)
def test_tdm_reservation_is_read(xmp, is_reserved):
    assert read_pdf(make_text_pdf(TEXT, xmp)).is_tdm_reserved is is_reserved
    assert read_pdf(make_encrypted_pdf("", xmp), sample_size=0).is_tdm_reserved is is_reserved
