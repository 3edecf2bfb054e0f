import random
from pathlib import Path

import pytest

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.amounts import parse_amount
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.plan.locales import parse_locale

CLEAN_PLAN = "name: a\nlocales:\n  pl-PL:\n    target: {tokens: 50M}\n    genres: {news: 0.4}\n"


def write_and_load_plan(tmp_path, text, encoding="utf-8"):
    (tmp_path / "plan.yaml").write_bytes(text.encode(encoding))
    return load_plan(tmp_path / "plan.yaml")


@pytest.mark.parametrize(
    ("raw_locale", "tag"),
    [
        *[(raw_locale, "pl-PL") for raw_locale in ("pl_PL", "PL-pl", "pol-PL", "pl_PL.UTF-8", "Polish (Poland)")],
        *[("pol", "pl"), ("no", "no"), ("swh", "sw"), ("SR_latn", "sr-Latn"), ("es-419", "es-419"), ("en-UK", "en-GB")],
    ],
)
def test_locales_as_people_type_them(tmp_path, raw_locale, tag):
    assert list(write_and_load_plan(tmp_path, f"name: a\nlocales:\n  {raw_locale}:\n").locales) == [tag]


@pytest.mark.parametrize(
    ("tag", "scripts"),
    [
        ("sr", "Cyrl Latn"),
        ("sr-Latn-RS", "Latn"),
        ("zh", "Hans Hant"),
        ("zh-TW", "Hant"),
        ("ko", "Hang"),
        ("hi", "Deva"),
    ],
)
def test_a_locale_keeps_the_scripts_in_common_use(tag, scripts):
    assert parse_locale(tag).scripts == tuple(scripts.split())


@pytest.mark.parametrize("amount", ["50M", "50_000_000", "5e7", "50,000,000", "50.000.000", "50 000 000", "0,05B"])
def test_amounts_in_a_flow_mapping(tmp_path, amount):
    assert write_and_load_plan(tmp_path, CLEAN_PLAN.replace("50M", amount)).locales["pl-PL"].target.tokens == 50_000_000


def test_any_count_survives_grouping():
    rng = random.Random(0)
    for _ in range(300):
        number = rng.randrange(1, 10 ** rng.randrange(1, 13))
        assert {parse_amount(f"{number:,}".replace(",", separator)) for separator in ", _'"} == {number}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN_PLAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN_PLAN, "utf-16"),
        (CLEAN_PLAN.replace("locales", "Locales").replace("news", "NEWS").replace("0.4", "40%"), "utf-8"),
        ("# Title\n\n" + CLEAN_PLAN.replace("0.4", "0,4"), "utf-8"),
    ],
)
def test_a_plan_as_people_save_it(tmp_path, text, encoding):
    assert (
        write_and_load_plan(tmp_path, text, encoding).model_dump()
        == write_and_load_plan(tmp_path, CLEAN_PLAN).model_dump()
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("target", "targte", r"line 4: .*unknown key 'targte'. Did you mean 'target'"),
        ("50M", "lots", r"line 4: .*'lots' is not an amount"),
        ("50M", "20.000", r"line 4: .*ambiguous"),
        ("news", "newz", r"line 5: .*Did you mean 'news'"),
        ("0.4}", "0.8, blog: 0.8}", r"line 5: .*add up to 1.6"),
        ("pl-PL", "jp", r"line 3: .*did you mean 'ja-JP'"),
        ("locales:\n", "locales:\n  pl_PL:\n", r"line 4: .*a second time"),
        ("name: a", "name: a\nname: b", r"line 2: 'name' is given twice"),
        ("name: a", "name: ../a", r"line 1: .*directory"),
        ("name: a\n", "", r"`name` is missing"),
        ("    target", "\ttarget", r"line 4: .*tab"),
    ],
)
def test_errors_give_line_cause_and_remedy(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        write_and_load_plan(tmp_path, CLEAN_PLAN.replace(old, new))


@pytest.mark.parametrize("proxy", ["me:hunter2@gate.example", "http://me:hunter2@gate.example: 7000: x"])
def test_errors_never_repeat_a_proxy_password(tmp_path, proxy):
    with pytest.raises(UserError, match="line 6") as error:
        write_and_load_plan(tmp_path, f"{CLEAN_PLAN}proxy: {proxy}\n")
    assert "hunter2" not in str(error.value)


def test_the_example_plans_load():
    examples = list(Path(__file__).parents[2].glob("coverage_plans/*.yaml"))
    assert [load_plan(path).name for path in examples] == [path.stem for path in examples] != []
