import gzip
import json
import random
import sys
from importlib import import_module
from pathlib import Path

import phonenumbers
import pytest
from support import generate_documents, get_article_text, read_corpus, read_rejects, run_cli, write_jsonl, write_plan

import vernacorpus
from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_curation.pii.masker import mask_text
from vernacorpus_curation.pii.national_ids import load_schemes

NEWS_FILE = Path(__file__).parents[3] / "shared/data/translations/news.jsonl.gz"
MASKED_CASES = [
    ("ko-KR", "문의는hong@mail.example으로", "문의는<EMAIL>으로"),
    ("en-US", "Dial 212-736-5000 today", "Dial <PHONE> today"),
    ("th-TH", "081-234-5678\u200b089-876-5432", "<PHONE>\u200b<PHONE>"),
    ("de", "hans@tu.berlin(Sekretariat), ann@self.info", "<EMAIL>(Sekretariat), <EMAIL>"),
    ("en-US", "All prices include VAT\n(212) 736-5012", "All prices include VAT\n<PHONE>"),
    ("en-US", "Order\n(212) 736-5012", "Order\n<PHONE>"),
    ("en-US", "SSN:\n536221874", "SSN:\n<NATIONAL_ID>"),
    ("en", "\u200eAsk dan\u200e@mail.example or eve@\u200bmail.example.", "\u200eAsk <EMAIL> or <EMAIL>."),
    ("ar-EG", "هاتف: 010\u200f 0123 4567", "هاتف: <PHONE>"),
    ("ko-KR", "010-2345-6789로", "<PHONE>로"),
    ("ko-KR", "02-345-6789", "<PHONE>"),
    ("ko-KR", "010-2345-6789 010-3456-7890", "<PHONE> <PHONE>"),
    ("ko-KR", "900101-1234567이야", "<NATIONAL_ID>이야"),
    ("zh-CN", "请联系zhang.san@mail.example获取", "请联系<EMAIL>获取"),
    ("zh-CN", "电话13912345678", "电话<PHONE>"),
    ("zh-CN", "请打13912345678找我", "请打<PHONE>找我"),
    ("zh-CN", "号码11010519491231002X。", "号码<NATIONAL_ID>。"),
    ("ja-JP", "お問い合わせはｉｎｆｏ＠ｍａｉｌ．ｅｘａｍｐｌｅまで", "お問い合わせは<EMAIL>まで"),
    ("ja-JP", "０３－１２３４－５６７８まで", "<PHONE>まで"),
    ("th-TH", "ติดต่อsomchai@mail.exampleหรือ๐๘๑-๒๓๔-๕๖๗๘ครับ", "ติดต่อ<EMAIL>หรือ<PHONE>ครับ"),
    ("ar-EG", "اتصل على ٠١٠٠١٢٣٤٥٦٧ اليوم", "اتصل على <PHONE> اليوم"),
    ("hi-IN", "संपर्क करें ९८७६५ ४३२१० पर", "संपर्क करें <PHONE> पर"),
    ("ru", "Пишите: иван.петров7@почта.рф, 8 (912) 345-67-89.", "Пишите: <EMAIL>, <PHONE>."),
    ("pl-PL", "józef@poczta.example", "<EMAIL>"),
    ("pl-PL", "tel. 601 234 567", "tel. <PHONE>"),
    ("pl-PL", "Pod numerem 601 234 567 (601-234-568).", "Pod numerem <PHONE> (<PHONE>)."),
    ("pl-PL", "PESEL 44051401359", "PESEL <NATIONAL_ID>"),
    ("pl-PL", "konto 61 1090 1014 0000 0712 1981 2874 w banku", "konto <IBAN> w banku"),
    ("pt-BR", "CPF 390.533.447-05", "CPF <NATIONAL_ID>"),
    ("pt-BR", "(11) 96123-4567", "<PHONE>"),
    ("fr", "au 06 12 34 56 78 ou 01.42.68.53.00.", "au <PHONE> ou <PHONE>."),
    ("de", "Ruf 030/1234567 an, oder max (at) post (dot) example", "Ruf <PHONE> an, oder <EMAIL>"),
    ("en-US", "Dial (212) 555-0187 or write to 'o'neil@mail.example'.Then", "Dial <PHONE> or write to '<EMAIL>'.Then"),
    ("en", "Ask a@mail.example.Next comes PESEL 44051401358", "Ask <EMAIL>.Next comes PESEL <NATIONAL_ID>"),
    ("sw-KE", "4111 1111 1111 1111 123", "<CARD> 123"),
    ("sw-KE", "3782 822463 10005", "<CARD>"),
    ("sw-KE", "GB82 WEST 1234 5698 7654 32 sasa", "<IBAN> sasa"),
    ("sw-KE", "+44 20 7946 0958", "<PHONE>"),
    ("es-419", "desde 93.184.216.34:80 y 2606:4700:4700::1111.", "desde <IP>:80 y <IP>."),
    ("ko", "접속93.184.216.34에서 8.8.8.8로", "접속<IP>에서 <IP>로"),
    ("vi", "Gọi 0912 345 678 để đặt, +84 912 345 678 đến 5 giờ", "Gọi <PHONE> để đặt, <PHONE> đến 5 giờ"),
    ("ko", "010-2345-6789 원장, +82 10 2345 6789 명동점", "<PHONE> 원장, <PHONE> 명동점"),
    ("ko", "900101-1234567 명의로", "<NATIONAL_ID> 명의로"),
    ("zh-CN", "139-1234-5678人事部", "<PHONE>人事部"),
    ("ro", "la 0721 234 567 din țară", "la <PHONE> din țară"),
    ("pt-BR", "(11) 96123-4567 R$ 50 ou (11) 96123-4567 $", "<PHONE> R$ 50 ou <PHONE> $"),
    ("pl-PL", "tel. 601 234 567 – 100 zł, telefon za 1 200 100 zł", "tel. <PHONE> – 100 zł, telefon za 1 200 100 zł"),
    ("de", "IBANDE89370400440532013000BIC", "IBAN<IBAN>BIC"),
    ("en", "SSN: 536 90 4399", "SSN: <NATIONAL_ID>"),
    ("en", "https://a.example/leave?who=jan%40mail.example&x=1", "https://a.example/leave?who=<EMAIL>&x=1"),
]
UNCHANGED_CASES = [
    ("ko-KR", "2024.01.15 1,200,000원"),
    ("zh-CN", "2023年12月31日"),
    ("pl-PL", "1 200 100 zł; 601 234 567 zł; ISBN 978-83-01-00000-4"),
    ("pt-BR", "R$ 1.200.100.150"),
    ("pl-PL", "05.03.2021 601 234 567 zł; +48 601 234 567 zł; (601 234 567 zł)"),
    ("vi", "điện thoại 12.990.000 đ"),
    ("ko-KR", "110110-1200000원"),
    ("tr", "oran %40.Bu yıl https://a.example/%40ad.soyad ve logo%402x.png"),
    ("vi", "version 1.2.3.4, Mục 2.1.3.4, logo@2x.png, lodash@4.17.21, 127.0.0.1, 192.168.10.200"),
    ("de", "Am 2021-03-04 12:30:45, 01.02.2020, 08.00-16.00 Uhr, 1914-1918, https://a.example/0301234567"),
    ("nb", "i 2019-2020 og 22 000 000 mennesker, 3.14159265, 12 14 16 18 20 22 24"),
    ("en", "std::vector at 12:30:45, @someone said 4111 1111 1111 1112"),
]


@pytest.mark.parametrize(("locale", "text", "expected"), MASKED_CASES)
def test_personal_data_is_masked(locale, text, expected):
    assert vernacorpus.mask_pii(text, locale) == expected


@pytest.mark.parametrize(("locale", "text"), UNCHANGED_CASES)
def test_similar_numbers_are_not_masked(locale, text):
    assert vernacorpus.mask_pii(text, locale) == text


def test_mobile_numbers_of_every_region_are_masked_in_both_formats():
    unmasked = []
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        number = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
        if number and len(str(number.national_number)) >= 8 and (locale := read_locale(f"en-{region}")):
            for number_format in (
                phonenumbers.PhoneNumberFormat.NATIONAL,
                phonenumbers.PhoneNumberFormat.INTERNATIONAL,
            ):
                text = f"見{phonenumbers.format_number(number, number_format)}見"
                if vernacorpus.mask_pii(text, str(locale)) != "見<PHONE>見":
                    unmasked.append((region, text))
    assert not unmasked


def test_masking_preserves_surrounding_text_and_is_idempotent():
    rng = random.Random(1)
    words = get_article_text("pl-PL").split()
    polish_cases = [(text, expected) for locale, text, expected in MASKED_CASES if locale == "pl-PL"]
    for _ in range(200):
        text = ""
        expected = ""
        for case_text, case_expected in rng.choices(polish_cases, k=3):
            filler = " ".join(rng.choices(words, k=rng.randint(4, 40)))
            text += f"{filler}\n{case_text}\n"
            expected += f"{filler}\n{case_expected}\n"
        assert vernacorpus.mask_pii(text, "pl") == expected == vernacorpus.mask_pii(expected, "pl")


def count_function_calls(text):
    """Return how many Python and C functions masking `text` calls, as a measure of work that load does not affect."""
    call_count = 0

    def count_call(frame, event, argument):
        nonlocal call_count
        call_count += event in ("call", "c_call")

    vernacorpus.mask_pii(text, "pl-PL")  # Imports and compiles what the text needs.
    sys.setprofile(count_call)
    try:
        vernacorpus.mask_pii(text, "pl-PL")
    finally:
        sys.setprofile(None)
    return call_count


def test_a_long_row_of_two_digit_numbers_is_unchanged_and_needs_few_calls():
    rng = random.Random(0)
    text = " ".join(str(rng.randrange(10, 100)) for _ in range(67_000))
    assert vernacorpus.mask_pii(text, "pl-PL") == text
    assert count_function_calls(text) < len(text)


@pytest.mark.parametrize(
    "unit",
    ["1234 ", "0 ", "1-", "1.", "(1", "+1 ", "a@", "x(at)", "8.8.8.8 ", "2001:", "PL12 ", "１２ ", "tel 601 234 567 "],
)
def test_work_is_linear_in_the_length_of_repeated_text(unit):
    assert count_function_calls(unit * 2000) <= 4.5 * count_function_calls(unit * 500)


def test_curation_masks_the_same_text_as_mask_pii(tmp_path):
    documents = generate_documents("pl-PL", len(MASKED_CASES))
    rows = [
        {"text": f"{document} {text}", "title": text}
        for document, (_, text, _) in zip(documents, MASKED_CASES, strict=True)
    ]
    input_file = write_jsonl(tmp_path / "input.jsonl", rows)
    vernacorpus.curate(write_plan(tmp_path, ["pl"]), workspace=tmp_path / "workspace", input=input_file, workers=1)
    corpus = read_corpus(tmp_path / "workspace")
    assert sorted(row["title"] for row in corpus) == sorted(vernacorpus.mask_pii(row["title"], "pl") for row in rows)
    assert all(vernacorpus.mask_pii(row["text"], "pl") == row["text"] for row in corpus)


def test_every_national_id_validator_exists():
    assert all(import_module(f"stdnum.{scheme.validator}").is_valid for scheme in load_schemes() if scheme.validator)


def test_an_unknown_locale_is_an_error():
    with pytest.raises(vernacorpus.UserError, match="not a locale"):
        vernacorpus.mask_pii("text", "nowhere at all")


def test_the_plan_selects_types_tokens_and_patterns(tmp_path):
    workspace = tmp_path / "workspace"
    sentence = "Sprawę numer ZG-12345 prowadzi jan@poczta.example, a jego tel. 601 234 567 już znacie."
    rows = [
        {"text": f"{get_article_text('pl-PL')}\n{sentence}", "title": "Pisz na jan@poczta.example"},
        {"text": "Pisz do nas na adres ola@poczta.example"},
    ]
    input_file = write_jsonl(tmp_path / "input.jsonl", rows)
    vernacorpus.curate(write_plan(tmp_path, ["pl"]), workspace=workspace, input=input_file)
    pii = {"types": ["email"], "patterns": {"case": r"ZG-\d+"}, "tokens": {"email": "[mail]"}}
    process = run_cli("curate", write_plan(tmp_path, ["pl"], pii=pii), "--workspace", workspace)
    (document,) = read_corpus(workspace)
    assert "numer <CASE> prowadzi [mail], a jego tel. 601 234 567" in document["text"]
    assert document["title"] == "Pisz na [mail]"
    assert "ola@" not in str(read_rejects(workspace))
    # Dedup compares masked text, so it is rerun.
    assert not any(stage in process.stderr for stage in ("extract", "measure"))


@pytest.mark.skipif(not NEWS_FILE.exists(), reason="needs the public evaluation data")
def test_news_articles_are_almost_never_changed():
    articles = [json.loads(line) for line in gzip.decompress(NEWS_FILE.read_bytes()).splitlines()]
    texts = [("\n".join(article["sentences"]), article["language"][:3]) for article in articles]
    changed_texts = [text for text, language in texts if vernacorpus.mask_pii(text, language) != text]
    assert len(changed_texts) < len(articles) / 100


@pytest.mark.parametrize(
    ("locale", "text"), [("de-DE", "Drucksache 0711/2021"), ("en", "x@self.weight + A@B.transpose()")]
)
def test_file_numbers_and_matrix_products_are_not_masked(locale, text):
    assert vernacorpus.mask_pii(text, locale) == text


def test_a_label_can_be_the_block_before_a_number(tmp_path):
    article = get_article_text("en")
    input_path = write_jsonl(tmp_path / "in.jsonl", [{"text": f"{article}\nSSN\n536221874\nPhone sales\n2345678"}])
    vernacorpus.curate(write_plan(tmp_path, ["en"]), workspace=tmp_path / "w", input=input_path, workers=1)
    assert read_corpus(tmp_path / "w")[0]["text"].endswith("SSN\n<NATIONAL_ID>\nPhone sales\n2345678")


def test_an_address_in_the_previous_line_is_no_label():
    text = "350 Fifth Avenue, New York 10118-0110"
    assert mask_text(text, "en-US", PiiSettings(), previous_line="ann[at]mail.com") == text
