"""Plans for small languages: facts about them, macrolanguages, `language_sample` and `locales: all`."""

import base64
import itertools
import random

import pytest
from support import generate_documents, get_article_text, read_corpus, read_rejects, write_jsonl, write_plan

import vernacorpus
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.plan.locales import get_likeliest_region, parse_locale
from vernacorpus_core.text.langid.model_selection import is_known_to_builtin_model
from vernacorpus_core.text.langid.ngram import confirmation
from vernacorpus_core.text.langid.ngram.identifier import MODEL_DIRECTORY, NgramIdentifier, list_model_labels
from vernacorpus_core.text.langid.probe import LanguageProbe, create_language_probe

# Regular sound changes turn Polish into a language that no model knows, and whose closest relative is Polish.
SOUND_CHANGES = {"ie": "je", "ą": "om", "ów": "uw", "rz": "ż", "y ": "e ", "ł": "l", "nia": "nio", "a ": "ô "}


def translate_to_dialect(text):
    for old, new in SOUND_CHANGES.items():
        text = text.replace(old, new)
    return text


def run_curation(directory, locales, texts):
    rows = [{"url": f"https://site{index}.example/", "text": text} for index, text in enumerate(texts)]
    plan = write_plan(directory, locales)
    vernacorpus.curate(plan, workspace=directory / "w", input=write_jsonl(directory / "in.jsonl", rows), workers=1)
    return {row["text"]: row["locale"] for row in read_corpus(directory / "w")}


def test_the_model_knows_over_800_languages_in_under_40_mb():
    assert len({language for language, _ in list_model_labels()}) > 800
    assert sum(path.stat().st_size for path in MODEL_DIRECTORY.iterdir()) < 40_000_000


def test_a_prediction_does_not_depend_on_its_batch():
    texts = [line for locale in ("pl-PL", "th-TH", "ko-KR", "es-MX") for line in get_article_text(locale).split("\n")]
    texts += ["", "1 2 3", "ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ", "a"]
    random.Random(0).shuffle(texts)
    identifier = NgramIdentifier()
    assert identifier.predict_languages(texts) == [identifier.predict_languages([text])[0] for text in texts]


@pytest.mark.parametrize("max_tokens", [300_000, 600])
def test_cached_tokens_give_the_scores_of_a_search(monkeypatch, max_tokens):
    monkeypatch.setattr(confirmation, "_MAX_TOKENS", max_tokens)
    pages = [get_article_text(locale).split("\n") for locale in ("pl-PL", "en", "ko-KR", "es-MX")]
    pages += [get_article_text("pl-PL", index).split("\n") for index in (1, 2, 3)]
    pages[0] += [*pages[1], "Rada miasta Москва-Warszawa przyjęła wczoraj budżet na przyszły rok.", " ", "1 2 3"]
    identifier = NgramIdentifier()
    for page in [*pages, [], *pages]:
        pairs = zip(identifier.predict_paragraphs([page]), identifier.predict_languages(page), strict=True)
        assert all(prediction == expected for prediction, expected in pairs if expected.score >= 0.85)


def test_the_probe_gives_the_same_ratios_in_a_batch():
    tags = ["pl-PL", "th-TH", "es-MX", "crs"]
    probe = LanguageProbe(map(parse_locale, tags))
    texts = [*(get_article_text(tag) for tag in tags[:3]), "", "Dzień dobry"]
    pairs = list(itertools.product(texts, tags))
    ratios = probe.estimate_language_ratios(*zip(*pairs, strict=True))
    assert ratios == [probe.estimate_language_ratio(text, tag) for text, tag in pairs]
    assert ratios[:3] == [1, 0, 0]


def test_chinese_is_cantonese_only_with_cantonese_characters():
    standard_text = "港鐵荃灣綫和觀塘綫將於農曆新年期間加強列車服務，方便乘客來往市區及機場。" * 4
    cantonese_text = "佢哋話今日唔得閒，所以我哋聽日先至喺屋企食飯，你有冇嘢想食？" * 4
    assert vernacorpus.identify(standard_text).language == "zho"
    assert vernacorpus.identify(cantonese_text).language == "yue"


def test_every_builtin_language_can_be_planned_in_its_script():
    locales = [parse_locale(f"{language}-{script}") for language, script in list_model_labels()]
    assert all(locale.languages for locale in locales)
    assert [parse_locale(tag).scripts[0] for tag in ("ajp", "nit", "rsk")] == ["Arab", "Telu", "Cyrl"]
    assert all(is_known_to_builtin_model(parse_locale(tag)) for tag in ("aa", "hmn", "kha", "ty", "za", "tok"))


@pytest.mark.parametrize("seed", range(5))
def test_noise_gets_a_low_score(seed):
    rng = random.Random(seed)
    article = get_article_text("pl-PL")
    shuffled_letters = "".join(rng.sample(article, len(article)))
    garbled_text = get_article_text("sr-Cyrl-RS").encode("cp1251", "ignore").decode("cp1252", "replace")
    names = "Okonkwo Lindqvist Nakamura Kowalczyk Fitzgerald Haddad Moreau Castellanos Virtanen Yilmaz Nguyen".split()
    name_list = ", ".join(rng.choices(names, k=30))
    for text in (shuffled_letters, garbled_text, name_list, base64.b64encode(rng.randbytes(300)).decode()):
        assert vernacorpus.identify(text).score < 0.35


@pytest.mark.parametrize(
    ("tag", "script", "country"),
    [("azb", "Arab", "IR"), ("hyw", "Armn", "AM"), ("aai", "Latn", "PG"), ("rn", "Latn", "BI"), ("pl", "Latn", "PL")],
)
def test_scripts_and_countries_of_small_languages(tag, script, country):
    assert parse_locale(tag).scripts[0] == script
    assert get_likeliest_region(tag) == country


@pytest.mark.parametrize(
    ("tag", "language", "script", "is_accepted"),
    [
        ("ar-EG", "arz", "Arab", True),
        ("ku-IQ", "ckb", "Arab", True),
        ("qu", "qub", "Latn", True),
        ("ms", "ind", "Latn", False),
        ("et", "vro", "Latn", False),
        ("arz", "ara", "Arab", False),
        ("sh", "hrv", "Latn", True),
        ("hbs", "srp", "Cyrl", True),
        ("sh-Latn-BA", "srp", "Cyrl", False),
    ],
)
def test_a_macrolanguage_takes_only_its_listed_members(tag, language, script, is_accepted):
    assert parse_locale(tag).accepts(language, script) == is_accepted


@pytest.mark.parametrize(
    ("name", "tag", "expected_languages"),
    [
        ("kmr", "ku", ("kur",)),
        ("cmn_Hans", "zh-Hans", ("zho",)),
        ("arb", "ar", ("ara",)),
        ("zho", "zh", ("zho", "yue")),
        ("nor", "no", ("nob", "nno")),
    ],
)
def test_the_main_member_of_a_macrolanguage_can_be_planned_alone(tmp_path, name, tag, expected_languages):
    vernacorpus.init([name], output=tmp_path / "from_name.yaml")
    (tmp_path / "table.csv").write_text(f"locale\n{name}\n")
    vernacorpus.init(table=tmp_path / "table.csv", output=tmp_path / "from_table.yaml")
    for path in (write_plan(tmp_path, [name]), tmp_path / "from_name.yaml", tmp_path / "from_table.yaml"):
        assert load_plan(path).parsed_locales[tag].languages == expected_languages


@pytest.fixture
def sample_locales(tmp_path):
    (tmp_path / "pages").mkdir()
    for index in (0, 1):
        (tmp_path / f"pages/{index}.txt").write_text(translate_to_dialect(get_article_text("pl-PL", index)))
    paragraphs = translate_to_dialect(get_article_text("pl-PL", 2)).replace("\n", "<p>")
    (tmp_path / "pages/2.html").write_text(f"<meta charset=utf-8><article><p>{paragraphs}")
    return {"pox": {"language_sample": "pages"}, "pl": {}}


def test_a_language_sample_separates_a_language_from_its_relative(tmp_path, sample_locales):
    polish = get_article_text("pl-PL", 3)
    dialect = translate_to_dialect(polish)
    assert run_curation(tmp_path, sample_locales, [polish, dialect]) == {polish: "pl", dialect: "pox"}
    probe = create_language_probe(load_plan(tmp_path / "plan.yaml"))
    assert probe.estimate_language_ratio(dialect, "pox") > 0.8
    assert probe.estimate_language_ratio(polish, "pox") < 0.2


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "does not exist"), ("Za krótko.", "needs 1,000"), ("Ово је ћирилица. " * 80, "pox-Cyrl")],
    ids=["missing", "short", "script"],
)
def test_an_unusable_language_sample_is_refused(tmp_path, text, message):
    if text:
        (tmp_path / "sample.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        run_curation(tmp_path, {"pox": {"language_sample": "sample.txt"}}, ["Tekst."])


def test_all_locales_curates_and_mixes_whatever_the_inputs_hold(tmp_path):
    expected_locales = {"pl-PL": "pl", "ko-KR": "ko", "th-TH": "th", "es-MX": "es"}
    expected = {generate_documents("pl-PL", 1)[0]: "pl"}
    expected |= {get_article_text(tag): locale for tag, locale in expected_locales.items()}
    noise = base64.b64encode(random.Random(0).randbytes(600)).decode()
    locale_by_text = run_curation(tmp_path, "all", [*expected, noise])
    assert sorted(locale_by_text.values()) == sorted(expected.values())
    assert len(read_rejects(tmp_path / "w")) == 1
    assert all(row["fluency_score"] for row in read_corpus(tmp_path / "w", "pl"))
    assert set(vernacorpus.coverage(tmp_path / "plan.yaml", workspace=tmp_path / "w").locales) == {
        "es",
        "ko",
        "pl",
        "th",
    }
    assert len(vernacorpus.mix(tmp_path / "plan.yaml", workspace=tmp_path / "w")["languages"]) == 4
    with pytest.raises(UserError, match="locales: all"):
        vernacorpus.crawl(tmp_path / "plan.yaml", workspace=tmp_path / "w")


def test_foreign_names_in_the_sampled_parts_do_not_decide_a_paragraphs_language():
    page = get_article_text("sr-Cyrl-RS").split("\n") * 2
    names = "the United States Defense Advanced Research Projects Agency "
    paragraph = f"{names}{page[0][:150]} {names}{page[1][:150]}"
    assert NgramIdentifier().predict_paragraphs([[*page, paragraph]])[-1].script == "Cyrl"
