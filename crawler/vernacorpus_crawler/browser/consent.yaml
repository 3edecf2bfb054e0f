# Words that identify consent screens, in lower case. To support another language, add its words.

# A text is about cookies or tracking if it contains one of these.
topics: >-
  cookie, ciasteczk, куки, кукі, бисквитк, колачић, kolačić, piškot, sütik, sütit, çerez, eväste, kakor,
  informasjonskaps, küpsis, sīkdat, sīkfail, slapuk, galetes, vafrakök, vidakuzi, คุกกี้, 쿠키, クッキー, कुकी, কুকি,
  کوکی, تعريف الارتباط, עוגיות, gdpr, dsgvo, rgpd, einwilligung, consentement, consentimiento, consentimento,
  consenso, toestemming, samtycke, samtykke, your consent, your privacy, privacy settings, personal data, our partners,
  twoją prywatność, zaufani partnerzy, personalised ads, personalized ads

# A button gives consent if a word of its label starts with one of these.
agreements: >-
  accept, agree, allow, consent, got it, akzeptier, zustimm, stimme zu, einverstanden, annehmen, acept, aceit, accett,
  acconsent, concordo, akkoord, akcept, zaakcept, zgadzam, zgoda, przejdź do serwisu, souhlas, přijm, súhlas, prija,
  prihva, slažem, sprejm, elfogad, de acord, kabul, godkänn, godta, tillad, hyväksy, nõustu, piekrīt, sutinku,
  samþykk, принять, принима, соглас, прийня, погодж, прием, прихва, αποδοχ, αποδέχ, συμφων, đồng ý, chấp nhận, setuju,
  terima, kubali, nakubali, ยอมรับ, 동의, 수락, 허용, स्वीकार, সম্মত, قبول, موافق, أوافق, پذیر, מסכים, אישור

# The same for writing systems without spaces. These match anywhere in the label.
unspaced_agreements: 同意, 接受, 承諾, 受け入れ, 許可
