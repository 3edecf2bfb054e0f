import pytest
from support import read_corpus, write_jsonl, write_plan

import vernacorpus
from vernacorpus_core.text.text_genre.classifier import classify_text_genre

NEWS = (
    "Die Polizei hat am Dienstag in der Innenstadt drei Verdächtige festgenommen. Das teilte ein Sprecher des "
    "Ministeriums am Abend mit. Die Regierung kündigte eine Untersuchung an, und die Opposition forderte im Parlament "
    "den Rücktritt des Ministers."
)
COMMERCE = (
    "Oferujemy wysokiej jakości meble biurowe w atrakcyjnych cenach. Wybierz model, kolor i rozmiar, a zamówienie "
    "dostarczymy bezpłatnie. Nasze produkty są wykonane z trwałych materiałów i mają pięć lat gwarancji."
)


@pytest.mark.parametrize(
    ("text", "expected_genre"),
    [(NEWS, "news"), (COMMERCE, "commerce"), (NEWS[:60], "other"), (" " * 500, "other")],
    ids=["news", "commerce", "short", "blank"],
)
def test_the_genre_of_text_in_languages_outside_the_training_data(text, expected_genre):
    assert classify_text_genre(text) == expected_genre


def test_curate_prefers_the_url_to_the_text(tmp_path):
    rows = [{"url": "https://a.example/1", "text": NEWS}, {"url": "https://a.example/forum/1", "text": COMMERCE}]
    input_path = write_jsonl(tmp_path / "in.jsonl", rows)
    vernacorpus.curate(write_plan(tmp_path, ["de", "pl"]), workspace=tmp_path / "w", input=input_path, workers=1)
    assert [row["genre"] for row in read_corpus(tmp_path / "w")] == ["news", "forum"]
