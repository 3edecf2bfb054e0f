# Words that mark one country's Spanish. word* is a prefix, *word a suffix. The lists are model-written.
ES: >
  vosotros vosotras vuestro vuestra vuestros vuestras sois vais ordenador ordenadores vídeo vídeos zumo zumos patata
  patatas aparcar aparcado aparcamiento aparcamientos fontanero chaval chavales gilipollas guay mola cutre currar
  curro coste costes fichero ficheros melocotón guisantes cacahuete* hosteler* *áis *éis autonómic* concejalía*
  consellería* conselleria* conseller mossos ertzaintza lehendakari pedanía* mileurista* tertuliano* chiringuito*
  gasóleo arcén maletero fregona cotilleo* cabreo cabreado follón chapuza* ikastola* abertzale*
MX: >
  platicar platicó platicando plática pláticas chamba chambear chido chida güey órale ándale alberca albercas cajuela
  banqueta banquetas jitomate jitomates elote elotes popote* chamarra chamarras recámara recámaras tianguis
  colegiatura colegiaturas chavo chavos chavas escuincle* tlapalería guajolote cacahuate cacahuates chícharos ejotes
  antojitos apapach* chilango* cubrebocas aventón gubernatura* mdp priista* priísta* panista* perredista* morenista*
  ejido ejidos ejidal* ejidatario* huachicol* derechohabiente* paraestatal* narcomanta* refacciones vialidades
  tlatoani mexiquense* tapatío* regiomontano* tinaco* checar credencialización ambulantaje delegacional* subprocurad*
  sexenal nopal* taquería*
AR: >
  vos sos tenés podés querés sabés hacés decís pensás creés venís mirá vení decime contame fijate sumate registrate
  suscribite ingresá conocé sentís necesitás hacé tené andá dejá laburo laburar pibe pibes piba pibas boludo boluda
  quilombo bondi subte subtes remera remeras pileta piletas heladera heladeras nafta naftas pochoclo birome barbijo
  barbijos conurbano guita bonaerense* porteño* porteña* kirchneris* antikirchner* peronis* justicialis* macris*
  menemis* duhaldis* sciolis* moyanis* rosarin* santafesin* mendocin* salteñ* entrerrian* platense* marplatense*
  correntin* santiagueñ* jujeñ* neuquin* chaqueñ* sanjuanin* santacruceñ* intendente intendenta intendentes
  deliberante coparticipa* paritarias piqueter* cacerolazo* camarista* quiosquero* kiosco kioscos remís remis remises
  remiser* colectivero* motochorro* patovica* barrabrava* boliche boliches xeneize* canillita* ruralista* tambero*
  sojero* sojera* cloacal* gremialista* balotaje ballottage interbloque* monotribut* prepagas expensas pollera
  polleras campera camperas frutilla frutillas chacarero* banquina* desprolij* referí gambeta* trucho truchos
  tucumano* tucumana*
CO: >
  parcero* parce bacano* trancón trancones parqueadero* corregimiento* uribis* petris* bogotan* caleñ* paisas
  antioqueñ* barranquiller* vallecaucan* santanderean* boyacens* buseta* esfero* parapolític* guaquer* sisbén
  mototaxismo
CL: >
  pololo polola pololeo cachai weón huevón fome altiro carabineros seremi* isapre* luquitas cuico* bencina bencinas
  santiaguin* penquista*
PE: >
  chibolo* jirón serenazgo combis fujimoris* aprista* limeñ* arequipeñ* cusqueñ* huaico* brevete ronderos
VE: >
  bolívares chamo chamos arrecho buhonero* bachaquer* caraqueñ* zulian* guarimba* cestaticket
