# Words that mark one country's Portuguese. word* is a prefix, *word a suffix. The lists are model-written.
BR: >
  usuário usuários usuária equipe equipes ônibus trem trens celular celulares tela telas esporte esportes esportiv*
  registro registros registrar registrou registrad* contato contatos planej* econômic* acadêmic* eletrônic* gênero
  gêneros fenômeno fenômenos prêmio prêmios polêmic* patrimônio quilômetro* autônom* anônim* crônic* bebê bebês tênis
  oxigênio cerimônia colônia polônia gêmeos recepção concepção percepção banheiro geladeira goleiro gol gols torcida
  torcedor* prefeito prefeita prefeitura aposentad* caminhão caminhões café-da-manhã sorvete suco câncer mídia mídias
  dezesseis dezessete dezenove conosco úmido umidade seção seções porcentagem estoque cadastr* aluguel bilhão bilhões
  israelense* canadense* palestino palestinos irã moscou vietnã pesquisador* terremoto metrô pedestre pedestres
  treinamento gerenci* aplicativo aplicativos mouse indenização ruim
PT: >
  utilizador utilizadores equipa equipas autocarro autocarros comboio comboios telemóvel telemóveis ecrã ecrãs desporto
  desportos desportiv* registo registos registar registou registad* contacto contactos contactar facto factos planea*
  planear económic* académic* eletrónic* electrónic* género géneros fenómeno fenómenos prémio prémios polémic*
  património quilómetro* autónom* anónim* crónic* bebé bebés ténis oxigénio cerimónia colónia polónia gémeos receção
  conceção perceção aspeto aspetos controlo guarda-redes golo golos adeptos autarca camião camiões pequeno-almoço cancro
  dezasseis dezassete dezanove connosco húmido humidade secção secções ficheiro ficheiros aluguer israelita* canadiano*
  palestinian* moscovo vietname terramoto palavra-passe rapariga raparigas miúdos indemnização acção acções actual
  actualmente actividade* projecto projectos objectivo* director óptimo perspetiva* respetiv* detetad* detetar deteção
  concelho concelhos relvado
AO: >
  kwanza kwanzas candongueiro* musseque* zungueira* kota kotas soba sobas quimbo* funge gindungo kupapata*
MZ: >
  metical meticais machamba* machimbombo* capulana* xima txopela* régulo régulos mukherista*
