"""Curation keeps text in the spelling that its author used, and keeps code in the prose around it."""

import unicodedata

import pytest
from support import make_warc_record, read_corpus, read_rejects, write_jsonl, write_plan, write_warc

import vernacorpus

ARABIC = (
    "ذَهَبَ الوَلَدُ مَعَ أُمِّهِ إِلَى السُّوقِ فِي الصَّبَاحِ البَاكِرِ لِشِرَاءِ الخُبْزِ وَالحَلِيبِ مِنَ البَائِعِ الَّذِي يَعْرِفَانِهِ مُنْذُ سَنَوَاتٍ.\n"
    "وَكَانَ هُنَاكَ كَثِيرٌ مِنَ النَّاسِ الَّذِينَ جَاءُوا مِنَ القُرَى القَرِيبَةِ لِيَبِيعُوا الفَاكِهَةَ وَالخُضَارَ عَلَى جَانِبِ الطَّرِيقِ.\n"
    "وَبَعْدَ أَنْ عَادَا إِلَى البَيْتِ جَلَسَتِ الأُسْرَةُ حَوْلَ المَائِدَةِ وَتَحَدَّثَ الأَبُ عَنْ عَمَلِهِ فِي المَدِينَةِ الكَبِيرَةِ."
)
HEBREW = (
    "הַיֶּלֶד הָלַךְ עִם אִמָּא אֶל הַשּׁוּק בַּבֹּקֶר כְּדֵי לִקְנוֹת לֶחֶם וְחָלָב אֵצֶל הַמּוֹכֵר שֶׁהֵם מַכִּירִים כְּבָר שָׁנִים רַבּוֹת.\n"
    "הָיוּ שָׁם הַרְבֵּה אֲנָשִׁים שֶׁבָּאוּ מִן הַכְּפָרִים הַקְּרוֹבִים כְּדֵי לִמְכֹּר אֶת הַפֵּרוֹת וְאֶת הַיְּרָקוֹת שֶׁלָּהֶם עַל יַד הַדֶּרֶךְ.\n"
    "אַחֲרֵי שֶׁהֵם חָזְרוּ הַבַּיְתָה יָשְׁבָה כָּל הַמִּשְׁפָּחָה סְבִיב הַשֻּׁלְחָן וְאַבָּא סִפֵּר עַל הָעֲבוֹדָה שֶׁלּוֹ בָּעִיר הַגְּדוֹלָה."
)
PERSIAN = (
    "شورای شهر دیروز پس از یک بحث طولانی بودجه سال آینده را تصویب کرد و بیشتر آن را به مدرسه‌های کوچک اختصاص داد.\n"
    "یکی از اعضای این شورا گفت که کار تعمیر خیابان‌های شمالی نیز از ماه آینده با کمک مردم آغاز خواهد شد.\n"
    "مخالفان می‌گویند که این تصمیم بدون مشورت کافی با ساکنان گرفته شده است و از آن شکایت می‌کنند."
)
GERMAN = (
    "Mit diesem kleinen Werkzeug lassen sich die Protokolle eines Servers auswerten, ohne dass man sie von Hand liest.",
    "Zuerst muss das Paket eingerichtet werden, was auf den meisten Rechnern nur wenige Minuten in Anspruch nimmt.",
    "Danach erscheint eine Übersicht, in der die häufigsten Fehler der letzten Woche nach ihrer Anzahl geordnet sind.",
)
PYTHON = 'def read_lines(path):\n    """Return all the lines of the file that are not empty."""\n    return open(path)'
ENGLISH = "The following example was taken from the original documentation, which is only available in English."


def curate_texts(tmp_path, locale, texts):
    rows = [{"url": f"https://site{index}.example/a", "text": text} for index, text in enumerate(texts)]
    return curate_input(tmp_path, locale, write_jsonl(tmp_path / "a.jsonl", rows))


def curate_input(tmp_path, locale, path):
    vernacorpus.curate(write_plan(tmp_path, [locale]), workspace=tmp_path / "workspace", input=path, workers=1)
    return [document["text"] for document in read_corpus(tmp_path / "workspace")]


@pytest.mark.parametrize(("locale", "text"), [("ar", ARABIC), ("he", HEBREW)], ids=["ar", "he"])
def test_text_with_vowel_marks_is_kept_with_them(tmp_path, locale, text):
    expected = unicodedata.normalize("NFC", text)
    assert curate_texts(tmp_path, locale, [text]) == [expected], read_rejects(tmp_path / "workspace")


def test_arabic_in_presentation_forms_is_kept_in_ordinary_letters(tmp_path):
    text = "".join(character for character in ARABIC if not unicodedata.combining(character))
    forms = {ord(unicodedata.normalize("NFKC", chr(code))): code for code in range(0xFE80, 0xFEF5)}
    assert curate_texts(tmp_path, "ar", [text.translate(forms)]) == [text]


def test_persian_typed_with_arabic_letters_is_a_duplicate(tmp_path):
    copy = PERSIAN.translate(str.maketrans("یک", "يك"))
    assert curate_texts(tmp_path, "fa", [PERSIAN, copy]) in ([PERSIAN], [copy])
    assert [reject["stage"] for reject in read_rejects(tmp_path / "workspace")] == ["dedup"]


def test_headings_and_shell_commands_stay_in_a_german_article(tmp_path):
    lines = ["Installation", GERMAN[0], "sudo apt install --no-install-recommends logwatch", "Download und Setup"]
    text = "\n".join([*lines, GERMAN[1], "git clone git@host.example:me/repo.git", GERMAN[2]])
    assert curate_texts(tmp_path, "de", [text]) == [text]


def test_code_stays_next_to_a_paragraph_in_another_language(tmp_path):
    page = f"<article><p>{GERMAN[0]}<p>{GERMAN[1]}<p>{ENGLISH}<pre>{PYTHON}</pre><p>{GERMAN[2]}</article>"
    warc = write_warc(tmp_path / "a.warc.gz", [make_warc_record("https://a.example/a", page.encode())])
    (text,) = curate_input(tmp_path, "de", warc)
    assert f"\n{PYTHON}\n" in text
