import pytest
from support import run_cli

import vernacorpus
from vernacorpus_core.plan.loader import load_plan

TABLE = "locale,tokens,seeds,genre\npl-PL,50M,https://gazeta.example/,news\npl-PL,,urzad.example,government\nno,20k,,\n"


def init_from_table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return vernacorpus.init(table=tmp_path / "table.csv", output="-")


def test_the_plan_loads_names_its_unit_and_is_never_overwritten(tmp_path):
    assert run_cli("init", "pl_PL", "no", cwd=tmp_path).returncode == 0
    assert list(load_plan(tmp_path / "plan.yaml").locales) == ["pl-PL", "no"]
    assert "tokenizer: words" in (tmp_path / "plan.yaml").read_text()
    second_result = run_cli("init", "vi", cwd=tmp_path)
    assert second_result.returncode == 2
    assert "exists already" in second_result.stderr


def test_a_table_gives_targets_and_seeds(tmp_path):
    (tmp_path / "plan.yaml").write_text(init_from_table(tmp_path, TABLE))
    polish = load_plan(tmp_path / "plan.yaml").locales["pl-PL"]
    assert polish.target.tokens == 50_000_000
    assert [(seed.url, seed.genre) for seed in polish.seeds] == [
        ("https://gazeta.example/", "news"),
        ("https://urzad.example/", "government"),
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE.replace(",", ";").replace("\n", "\r\n"), "utf-8-sig"),
        (TABLE.replace(",", "\t"), "utf-16"),
        ("Języki, na rok 2027\n,,,\n" + TABLE.replace("locale,tokens", " Locale ,TOKENS") + ",,,\n", "cp1250"),
        (TABLE.replace("50M", '"50,000,000"') + "Total,50020000,,\n", "utf-8"),
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text, encoding):
    assert init_from_table(tmp_path, text, encoding) == init_from_table(tmp_path, TABLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("20k", "20.000"), "row 4: .*ambiguous"),
        ("locale,tokens\npl,50,000\n", "row 2 has more cells"),
        ("pl,50M\n", "no header row"),
        (TABLE + "no,30k,,\n", "row 5: tokens is 30k here and 20k"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(vernacorpus.UserError, match=message):
        init_from_table(tmp_path, text)


def test_all_gives_a_plan_for_every_language(tmp_path):
    vernacorpus.init("all", output=tmp_path / "plan.yaml")
    assert load_plan(tmp_path / "plan.yaml").has_all_locales


@pytest.mark.parametrize(
    ("locales", "message"), [("Kirundi", r"Did you mean 'rn' \(Rundi\)"), ("pl,all", "cannot be combined")]
)
def test_an_invalid_locale_names_the_remedy(locales, message):
    with pytest.raises(vernacorpus.UserError, match=message):
        vernacorpus.init(locales, output="-")
