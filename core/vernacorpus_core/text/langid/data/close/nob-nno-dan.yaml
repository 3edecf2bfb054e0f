# Each key names the languages that use its words. word* is a prefix, *word a suffix, *word* a substring.
# The lists are model-written.
nno: >
  ikkje eg ein eit dei deira dykk dykkar ho hennar honom kva kven kvifor korleis kvar kvart kor frå noko nokon nokre
  nokor mykje fleire meir berre sjølv sjølvsagt saman difor då vere vera vore vart vert verte vorte gjere gjer gjekk
  fekk kjem seier seie sjå tek teke held heile heilt heim heime heimen veit meiner meine tidlegare seinare framleis
  sidan medan utan utanfor innan desse dessutan annan eigen eige eigne eigentleg fyrst fyrste veke veka veker månad
  månader skule skulen noreg noregs opplysningar arbeidarar elevar lærarar gongen gong gonger dagar timar kome finst
  synest treng byrja byrjar køyre køyrer opne open nytta nyttar tilhøve løyve høve ynskje ønskjer tenkje trur *leg *lege
  *legvis *ingar *ingane *ande *arane
nob dan: >
  ikke jeg deres hun hvem hvorfor hvordan hvor hver hvert hvis hvilken hvilke fra flere bare selv sammen være kommer
  hele helt hjem hjemme mener tidligere senere siden mens disse egen eget egne egentlig måned måneder ham *lig *lige
  *ligvis *inger
nob: >
  hva noe noen mye mer uten utenfor innen hennes ble vært gjøre gjør sier vet uke uken uker dessuten annen annet
  fortsatt fremdeles finnes trenger kjøre kjører dere gikk fikk ganger høy høyere mulighet muligheter virkelighet *heten
  *hetene *ingene
nob nno: >
  av etter å meg deg seg opp ut inn blir bli blitt gjennom mellom litt nytt tatt satt fått gått slik slike enn mot nå
  hadde hjelp hjelpe kjent kjenne skjer skjedde igjen igjennom tilbake bak bruke bruk brukt kvinne kvinner menn penger
  pengar spørsmål arbeid arbeidet viktig viktige riktig sak saken saka bok språk kjøpe kjøp neste like likevel ennå enda
  veldig *sjon* *skap *skapet
dan: >
  af efter mig dig sig op ud ind bliver blive blev blevet gennem igennem mellem imellem lidt nyt taget sat fået gået
  sådan end mod nu havde hjælp hjælpe kendt kende sker skete igen tilbage bag bruge brug brugt bruger kvinde kvinder
  mænd mand penge spørgsmål arbejde arbejdet arbejder vigtig vigtigt vigtige rigtig rigtigt sag sagen bog sprog købe
  næste lige alligevel endnu hvad noget nogen nogle meget mere uden udenfor inden hendes hende været gøre gør siger sige
  sagde tager tage uge ugen uger desuden anden andet stadig stadigvæk findes køre kører jer jeres os gik fik gange dage
  høj højere måske især bedste sidste sidst vores nej vej vejen øje løb løbet søge hvornår *hed *heden *heder *skab
  *skabet *erne *ligt
