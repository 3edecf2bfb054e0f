import math

import pytest
from support import get_article_text, read_corpus, read_rejects, write_jsonl, write_plan

import vernacorpus
from vernacorpus_core.plan.rule_table import DEFAULT_BOUNDS
from vernacorpus_curation.filters.taggers.fluency import FluencyTagger

HUMAN_FINNISH = (
    "Kaupunginvaltuusto päätti maanantaina, että vanha kirjastotalo korjataan ensi vuoden aikana. Työt alkavat "
    "keväällä, ja lainaus siirtyy siksi aikaa torin laidalle. Kirjastonjohtajan mukaan asiakkaat ovat toivoneet "
    "etenkin hiljaista lukusalia.\nPäätöksestä äänestettiin, koska osa valtuutetuista olisi halunnut rakentaa kokonaan "
    "uuden talon. Korjaus maksaa noin kolme miljoonaa euroa, josta valtio maksaa neljänneksen."
)
# Written to imitate a word-for-word translation from English.
MACHINE_FINNISH = (
    "Online dating sivustot ovat paras tapa tavata sinkkuja, ja voit löytää täydellinen ottelu sinun alueella. Jos "
    "olet etsivät vakava suhde, tämä dating site on sinulle, koska se on täysin ilmainen käyttää.\nKun olet luonut "
    "profiilin, voit lähettää viestejä muiden käyttäjien kanssa, jotka ovat kiinnostuneita. On olemassa monia dating "
    "apps, joiden avulla voit chat tyttöjen kanssa verkossa ilmaiseksi ilman rekisteröintiä, ja se on hyvin helppo."
)


def run_curation(directory, texts, locales, **plan_keys):
    rows = [{"url": f"https://s{index}.example/", "text": text} for index, text in enumerate(texts)]
    input_path = write_jsonl(directory / "in.jsonl", rows)
    plan_path = write_plan(directory, locales, **plan_keys)
    return vernacorpus.curate(plan_path, workspace=directory / "w", input=input_path, workers=1)


def test_machine_made_text_is_rejected_unless_the_plan_keeps_it(tmp_path):
    run_curation(tmp_path, [HUMAN_FINNISH, MACHINE_FINNISH], ["fi"])
    (document,) = read_corpus(tmp_path / "w")
    assert document["text"] == HUMAN_FINNISH and document["machine_generated_score"] < 0.2
    assert [row["reason"] for row in read_rejects(tmp_path / "w")] == ["max_machine_generated_score"]
    measurements = vernacorpus.apply_filters(HUMAN_FINNISH, "fi").measurements
    assert measurements["machine_generated_score"] == pytest.approx(document["machine_generated_score"])

    keys = {
        "translations": {"machine": "keep"},
        "locales": {"fi": {}, "pl": {"filters": {"max_machine_generated_score": 0.5}}},
    }
    summary = run_curation(tmp_path, [HUMAN_FINNISH, MACHINE_FINNISH], **keys)
    assert summary.kept == 2
    assert summary.notes == [
        "pl: max_machine_generated_score has no shipped model for the language,"
        " and no effect on documents without a score."
    ]


def add_scanning_errors(text):
    """Garble every second long word, so that the stop words and the sentences stay intact."""
    errors = str.maketrans({"m": "rn", "e": "c", "i": "l", "n": "ii", "d": "cl"})
    return " ".join(
        word.translate(errors) if len(word) > 4 and index % 2 == 0 else word
        for index, word in enumerate(text.split(" "))
    )


def test_garbled_text_has_a_low_fluency_score(tmp_path):
    text = get_article_text("pl-PL")
    code = "\n```\n" + "xq_zzk = qwx(kjq, vvx[0x1f]);\n" * 60 + "```"
    texts = [text, add_scanning_errors(text), get_article_text("pl-PL", 1) + code]
    run_curation(tmp_path, texts, ["pl"], filters={"min_language_score": "off"}, min_paragraph_score=0)
    scores = [row["fluency_score"] for row in read_corpus(tmp_path / "w")]
    assert len(scores) == 2 and min(scores) > 0.8
    assert [(row["url"], row["reason"]) for row in read_rejects(tmp_path / "w")] == [
        ("https://s1.example/", "min_fluency_score")
    ]


@pytest.mark.parametrize(
    ("locale", "text"),
    [
        (
            "fi",
            "Mieleni minun tekevi,\naivoni ajattelevi\nlähteäni laulamahan,\nsaa'ani sanelemahan,\nsukuvirttä "
            "suoltamahan,\nlajivirttä laulamahan.\nSanat suussani sulavat,\npuhe'et putoelevat,\nkielelleni "
            "kerkiävät,\nhampahilleni hajoovat.",
        ),
        (
            "de",
            "Der Scheduler im Linux-Kernel verwaltet pro CPU eine Runqueue. Mit cgroups, Namespaces und seccomp-BPF "
            "isoliert Docker die Container, während systemd die Units startet. Der Load Balancer terminiert TLS und "
            "reicht die Requests per HTTP/2 an das Backend weiter, "
            "wo PostgreSQL mit PgBouncer als Connection Pool läuft.",
        ),
        (
            "fr",
            "slt tt le monde, jvoulais savoir si qqn a deja eu ce pb avec sa caisse, ca fait 2 jours kel demarre pas "
            "et jsais pas koi faire. jai changé la batterie mais c tjr pareil, "
            "le garagiste ma dit ke c ptet lalternateur.",
        ),
    ],
    ids=["Kalevala", "technical", "informal"],
)
def test_unusual_writing_satisfies_the_fluency_bound(locale, text):
    assert vernacorpus.apply_filters(text, locale).measurements["fluency_score"] > DEFAULT_BOUNDS["min_fluency_score"]


def test_several_moderate_signals_reject_a_product_list():
    items = ["Kabel USB black", "Etui LEATHER case", "Ładowarka FAST power", "Uchwyt CAR holder", "Szkło FULL cover"]
    text = " ".join(f"{item} | nowość, promocja, wysyłka, gwarancja, {item} |" for item in items)
    document = vernacorpus.Document(text=text, url=None, language="pol", locale="pl")
    assert FluencyTagger().score_documents([document])[0] < DEFAULT_BOUNDS["min_fluency_score"]


def test_a_fluency_score_does_not_depend_on_the_batch():
    texts = [("pol", get_article_text("pl-PL")), ("pol", ""), ("liv", HUMAN_FINNISH), ("fin", HUMAN_FINNISH)]
    documents = [vernacorpus.Document(text=text, url=None, language=language, locale="") for language, text in texts]
    scores = FluencyTagger().score_documents(documents)
    assert [math.isnan(score) for score in scores] == [False, True, True, False]
    single_scores = [FluencyTagger().score_documents([document])[0] for document in documents]
    assert scores == pytest.approx(single_scores, nan_ok=True)


def test_a_health_page_about_sex_is_kept():
    text = (
        "Many couples find that sex changes after the birth of a child, and doctors say that this is normal. Some "
        "women have pain during sex for several months, or find it harder to reach orgasm.\nTalk to your midwife if "
        "the pain does not stop. Masturbation is safe as soon as you feel ready, and a condom protects against "
        "infection during oral or anal sex."
    )
    result = vernacorpus.apply_filters(text, "en")
    assert result.passed and math.isnan(result.measurements["machine_generated_score"])
