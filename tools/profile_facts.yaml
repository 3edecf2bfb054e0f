# Profile fields that tools/derive_profiles.py cannot derive from edited text. Keys are a script, or a language and script.

# Characters that are commonly typed in place of the script's full stop.
Ethi: {full_stops: "፡፡ ::"}
Armn: {full_stops: ":"}
Deva: {full_stops: "|"}
Beng: {full_stops: "| ৷"}
Guru: {full_stops: "|"}
Orya: {full_stops: "|"}

# Lao takes a full stop in print, and often goes without on the web.
Laoo: {punctuated: false, bounds: {min_mean_word_length: 1}}
# Tibetan script leaves its full stop out after some letters, and Dzongkha is often typed with spaces instead.
Tibt: {punctuated: false}

# ICU's dictionaries split what they don't know into single letters. Some Burmese writers put a space after each word
# or two, which the other scripts without word spacing do only between phrases.
Mymr: {bounds: {min_mean_word_length: 1, max_fragments: 0.95}}
Khmr: {bounds: {min_mean_word_length: 1}}

kor_Hang:
  # Particles and endings are written onto the word before them. Spoken style included.
  stop_endings: 은 는 이 가 을 를 의 에 로 와 과 도 만 서 께 랑 며 고 면 게 다 요 죠 까 데 한 할 된 될 던 해 든 터 럼 네 니
  sentence_endings: >-
    니다 니까 어요 아요 에요 예요 해요 네요 세요 까요 나요 데요 게요 래요 고요 구요 군요 지요 져요 려요 워요 와요 봐요 돼요 가요 여요
    었다 았다 였다 했다 됐다 갔다 왔다 봤다 졌다 렸다 났다 웠다 겠다 한다 된다 는다 간다 온다 인다 진다 있다 없다 이다 같다 좋다 싶다
    었죠 았죠 했죠 이죠 하죠 있죠 겠죠 거죠 었음 았음 했음 있음 없음
  # An ending counts as a full stop, and a line of keywords may close on one by chance.
  bounds: {min_punctuated: 0.2}
  # Kanana-V's values.
  interleaved: {min_whole_page_score: 0.9, min_mean_word_length: 1}

# Text for a script that the sources lack: the label to take it from, and the letters.
transliterations:
  srp_Latn:
    - srp_Cyrl
    - >-
      а:a б:b в:v г:g д:d ђ:đ е:e ж:ž з:z и:i ј:j к:k л:l љ:lj м:m н:n њ:nj о:o п:p р:r с:s т:t ћ:ć у:u ф:f х:h ц:c ч:č
      џ:dž ш:š
