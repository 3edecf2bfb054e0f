# Each key names the languages that use its words. word* is a prefix, *word a suffix, *word* a substring.
# The longest entry wins. The lists are model-written.
srp: >
  vreme pre posle gde ovde negde nigde onde dve dvema obe uvek zauvek deo delu delom delova delovi delove delimičn* deca
  dece deci decu decom dete deteta detetu detinj* dečak* dečj* dečij* devoj* čovek* čoveč* mesto mesta mestu mestom
  mestima mesec* mesečn* umesto nedelj* ponedelj* sreda sredu svet svetsk* svetl* reč reči rečima rečn* predsedn*
  predsedav* potpredsedn* sednic* sledeć* sledi* usled posledn* posledic* nasleđ* nasledn* uspeh* uspeš* uspeo uspela
  uspeli uspelo uspev* neuspe* pobed* bezbed* obezbe* izvešt* izvest* obavešt* obavest* vest vesti savet* zahtev*
  primer* primen* primet* primeć* promen* izmen* zamen* namen* namer* smer* usmer* mera mere meru merama cena cene cenu
  ceni procena procene procenu procenj* ocen* vrednos* vredn* veruj* verova* verovn* poveren* prover* ceo cela celo celi
  celu celog celom cele celokup* celin* lep lepo lepa lepe lepi lepot* lek lekar* lekov* lečen* leto letu leti letnj*
  proleć* telo telu telom telesn* pesm* pesn* pevač* peva* dečk* osećaj* oseća* oseti* osetlj* razume* rešen* rešav*
  reši* videti videla videli videlo želeo želela želeli želeti voleo volela voleli hteo htela hteli živeo živela živeli
  živeti doneo donela doneli doneti preneo prenela preneli izneo iznela odneo podneo podnela podneti uneti sever*
  nemačk* nemac* nemci sneg* cvet* mlek* hleb* vetar vetra reka reke belo bela beli bele belog beloj belež* zabelež*
  obelež* levo leve levi levoj smeh* smeš* smest* smeni* sme smeju ubeđ* ubed* poset* poseć* svedo* sused* odelj* podel*
  deli dele deluj* delov* delatn* udeo vežb* veštač* veštin* senk* napred unapred uverava* uveren* menja* greh* bes
  besn* beži* pobeg* izbeg* izbeć* povređ* opšt* uopšte saopšt* sveštenik* hrišćan* istorij* hemij* hemičar* haos*
  hirur* jevrej* tas ćerk* ćut* sopstven* izvinj* spoljn* spolja časova avgust* jul jun julu junu sprat* bekstv*
  obezbeđ* sedi sede sedeo sedišt* pešač* pešak* zvezd* letnji dedu ded* svest* svesn* neverovatn*
hrv bos: >
  vrijeme prije poslije gdje ovdje negdje nigdje ondje dvije obje uvijek zauvijek dio dijel* djel* djec* dijete djet*
  dječ* djevoj* čovje* mjest* mjesec* mjeseč* umjesto nedjelj* ponedjelj* srijed* svijet* svjet* riječ* rječ* predsjed*
  potpredsjed* sjednic* sljedeć* slijed* uslijed posljed* naslije* nasljed* uspje* uspio neuspje* pobjed* pobijed*
  izvješ* izvijes* izvjes* obavije* obavje* vijest* vijeć* savjet* zahtje* zahtije* primje* primije* promje* promije*
  izmje* izmije* zamje* zamije* namje* namije* smjer* usmjer* mjer* cijen* procje* procije* ocje* ocije* vrijed* vjer*
  povjer* provjer* uvjer* cijel* cjel* lijep* ljepo* lijek* liječ* ljet* proljeć* tijel* tjeles* pjes* pjev* osjeć*
  osjet* razumje* razumije* rješ* riješ* vidje* vidio želio željel* željeti volio voljel* htio htjel* živio živje* donio
  donije* prenio prenije* iznio iznije* podnio podnije* sjever* njemač* nijem* snijeg* cvijet* mlijek* vjetar vjetr*
  rijek* bijel* biljež* zabiljež* obiljež* lijev* smije* smješ* smjest* posjet* posjeć* svjedo* susjed* odjel* podjel*
  podijel* udio vježb* vješt* umjet* naprijed unaprijed mijenja* bijes* bjež* pobje* izbje* sjedi* sjeć* sjet* pješa*
  zvijezd* svijest* svjes* nevjer* rijetk* ozlije* povrijeđ* prijetn* prijeti* opći opća opće općeg općem općenit*
  općin* uopće također kršćan* vanjsk*
hrv: >
  tko netko nitko itko svatko tisuć* tjedan tjedn* siječnj* siječanj veljač* ožuj* travnj* travanj svibnj* svibanj
  lipnj* lipanj srpnj* srpanj kolovoz* rujn* rujan listopad* studenog* studenom* prosinc* prosinac tijekom europ* tvrtk*
  sustav* uvjet* znanstv* znanost* povijes* povjesn* sveučiliš* glazb* kazališ* nogomet* vlak vlaka vlaku vlakom vlakov*
  zrakoplov* kruh* otok* otoc* obitelj* sudjel* surad* surađ* točn* točk* priopć* glasnogovorn* tajnik* tajnic*
  ravnatelj* odvjetn* sudac suca suci sutkinj* tužitelj* kaznen* postot* milijun* stoljeć* desetljeć* gospodarstv*
  gospodarsk* poduze* financ* izvješće izvješća izvješću izvješćima unatoč sukladno glede izvanredn* inozem* veleposlan*
  izaslan* ubojs* ubojic* samoubojs* obran* liječn* ljekarn* računal* poveznic* izbornik* zaslon* pogrešk* izravn*
  osobn* osobito nazoč* momčad* natjeca* natječ* izbornic* prosvjed* dužnosn* tiskovn* tisak španjol* talijan* nizozem*
  rumunj* židov* kemij* kaos* suvremen* nedvojben* dvojb* vjerojatn* zacijelo navečer kava kave kavu sol juha rajčic*
  kat katu kolodvor* skupin* čimben* razin* stupanj stupnj* vojarn* časnik* streljiv* okoliš* umirovlj* mirovin* plaću
  pučk* redatelj* gledatelj* čitatelj* slušatelj* djelatnik* djelatnic* iznimn* isprik* rabi* uporab* ozljed* ozlijeđ*
  uhić* uhit* uhitil* središt* središnj* pozornost* pozornic* naklad* tvornic* zemljopis* ozračj* obvez* neovis* ovisi*
  ovisn* potpor* jamč* jamstv* svezi spol* kći šport* razdoblj* proračun* glasovanj* glasuj* odvjetnic* *izirati *izirao
  *izirala *izirali *izirano *iziran *izirana *izirani *iziraju *izira *ificira*
srp bos: >
  ko niko iko šta hiljad* januar* februar* mart marta martu april* maja maju juna jula juli juni august* septemb* oktob*
  novemb* decemb* tokom evrop* evra evro uslov* naučn* nauka nauke nauci univerzitet* muzik* muzič* pozoriš* fudbal* voz
  voza vozu vozom vozov* ostrv* porodic* porodič* učestv* učeš* učesn* sarad* sarađ* tačn* tačk* portparol* sekretar*
  advokat* sudij* tužilac tužioc* tužilašt* krivičn* procenat procenata odsto milion* vek veka veku decenij* privred*
  preduze* preduzm* preduzim* finans* uprkos vanredn* inostran* ambasad* poslanik* poslanic* ubistv* ubica ubice ubicu
  samoubistv* odbran* računar* ličn* lično takmič* zvanič* zvaničn* španij* špansk* italijan* holand* rumunij* rumunsk*
  švajcar* savremen* kafa kafe kafu vazdu* fabrik* penzij* penzion* hapš* uhapš* uhaps* hapsi* nivo nivou nivoa stepen*
  obavez* nezavis* zavisi* zavisn* takođe sprovo* sproved* sprovel* gledalac gledaoc* čitalac čitaoc* reditelj*
  kancelarij* saobraćaj* budžet* prevoz* predlog* talas* dešav* desil* desio uticaj* utiče* podsti* pomenu* pominj*
  uputstv* oficir* aerodrom* bioskop* komšij* ubijed* *izovati *izovao *izovala *izovali *izovan *izovana *izovano
  *izovani *izuje *izuju *fikova* *fikuj* *iraće *ovaće *aćemo *ićemo *aćete *ićete imaće moraće
bos: >
  historij* historič* lahk* mehk* kahv* saopć* vjerovatn* nevjerovatn* ljekar* ljekarsk* bezbjed* obezbjed* obezbijed*
  hljeb* sedmic* sedmičn* bošnja* uposlen* ubijeđ* odjeljenj* vijek vijeka vijeku
