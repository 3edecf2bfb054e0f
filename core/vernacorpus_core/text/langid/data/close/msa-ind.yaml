# Each key names the language that uses its words. word* is a prefix, *word a suffix, *word* a substring.
# The lists are model-written.
msa: >
  kerana bahawa iaitu sahaja mahu mahukan berbeza perbezaan beza membezakan kerajaan wang selepas semasa manakala
  daripada daripadanya boleh ialah samada sebarang sesiapa sesetengah berkenaan mesti mestilah hendaklah sila semula
  semak menyemak cuba mencuba cubaan percubaan fikir berfikir fikiran difikirkan faham kefahaman persefahaman khabar
  akhbar syarikat parti parlimen majlis jawatankuasa jawatan setiausaha pengerusi pengarah pengurusan timbalan jurucakap
  jurulatih peguam mahkamah polis tentera ketenteraan askar kakitangan pilihanraya undi pengundi mengundi undian
  pengundian kempen cukai peratus peratusan bilion ringgit kewangan perniagaan peniaga pelaburan pelabur pelancong
  pelancongan kedai pasaran kos motosikal basikal bas lori teksi hospital ubat ubatan perubatan doktor jururawat pesakit
  sihat kesihatan rawatan kecederaan kemalangan mangsa jenayah penjenayah siasatan penyiasatan menyiasat disiasat suspek
  dadah rogol merogol dirogol rasuah bomba universiti kolej peperiksaan tadika kanak-kanak budak lelaki isteri
  perkahwinan kahwin berkahwin bapa datuk encik puan cik awak baharu terbaharu isnin khamis jumaat ahad mac julai ogos
  disember jun minit tarikh tempoh hujung petang esok semalam lapan kelapan sifar nombor bahagian sebahagian
  sebahagiannya dibahagikan membahagikan maklumat memaklumkan dimaklumkan makluman temubual temuduga mesyuarat
  perbincangan membincangkan berbincang mencadangkan dicadangkan projek muzik filem televisyen stesen fesyen pencen
  lesen sukan kejohanan kelab pingat antarabangsa tempatan bandar bandaraya eropah itali sepanyol jepun perancis britain
  british england scotland ireland inggeris kristian greek kualiti aktiviti komuniti identiti kapasiti realiti majoriti
  minoriti populariti integriti selebriti fakulti elektrik automatik teknikal fizikal fizik sains saintis penyelidik
  penyelidikan akaun laman pautan mesej emel e-mel telefon skrin fail perisian perkakasan peranti tetapan tetingkap
  ralat perkhidmatan khidmat sokongan menyokong disokong penyokong mendapati didapati dijangka menjangkakan jangkaan
  sekiranya walaubagaimanapun justeru menerusi berikutan ekoran sempena berbanding terbabit membabitkan dibabitkan
  mengikut mendedahkan didedahkan pendedahan mendakwa cabaran mencabar matlamat punca berpunca soalan jawapan kaedah
  pelan bercadang berjaya kejayaan seronok bimbang kebimbangan membimbangkan teruk comel sedar menyedari kesedaran rasmi
  merasmikan jadual senarai disenaraikan saiz zon paip ais kek orang-ramai penat ianya tidaklah tiada pelbagai sesebuah
  seramai mana-mana apa-apa bila-bila dalaman luaran awam pentadbiran pentadbir perlembagaan pindaan akta fasal
  pembangkang kanser wabak jangkitan dijangkiti bilik tandas almari kasut seluar tuala sudu garfu wayang pawagam pelakon
  lakonan rakan rakan-rakan jiran kejiranan berehat rehat bercuti percutian letupan meletup had terhad mengehadkan
  mengekalkan kekal dikekalkan tamat menamatkan ditamatkan mula bermula memulakan dimulakan bercakap cakap pertubuhan
  ditubuhkan menubuhkan penubuhan suruhanjaya pertuduhan plaintif defendan saman menyaman pampasan insurans bajet
  belanjawan eksport import moden kitaran maklum tahniah naib rakaman merakam dirakam kad kod mod imej laluan lebuhraya
  trafik kenderaan enjin
ind: >
  karena bahwa yaitu saja mau berbeda perbedaan beda membedakan pemerintah uang bisa saat kapan gimana nggak enggak
  banget udah aja kok sih dong nih tuh kalo bikin silakan coba mencoba percobaan dicoba pikir berpikir pikiran paham
  kabar dikabarkan koran partai parlemen majelis komite komisi sekretaris direktur manajer manajemen gubernur bupati
  walikota kabupaten kecamatan kelurahan provinsi jubir pengacara jaksa kejaksaan pengadilan polisi kepolisian polres
  polda polsek tentara militer karyawan kantor pemilu pilkada kampanye kebijakan pajak persen persentase miliar triliun
  rupiah keuangan bisnis investasi investor wisata wisatawan pariwisata turis toko gratis biaya mobil sepeda truk taksi
  bandara obat obat-obatan pengobatan dokter perawat pasien sehat kesehatan perawatan kecelakaan korban kejahatan
  tersangka narkoba korupsi pemerkosaan universitas siswa istri pernikahan menikah bapak pria senin kamis jumat maret
  juni juli agustus desember menit tanggal periode sore besok kemarin delapan kedelapan nol nomor bagian sebagian dibagi
  membagi informasi wawancara diwawancarai konferensi diskusi proyek musik film televisi stasiun pensiun lisensi
  olahraga klub medali tim internasional lokal lingkungan eropa italia spanyol jepang prancis serikat inggris skotlandia
  irlandia kristen tiongkok kualitas aktivitas komunitas identitas kapasitas realitas mayoritas minoritas fasilitas
  prioritas otoritas listrik otomatis teknis fisik fisika ilmuwan peneliti penelitian riset akun situs tautan ponsel
  telepon layar berkas perangkat pengaturan unduh mengunduh unggah mengunggah diunggah layanan pelayanan dukungan
  mendukung didukung pendukung ditemukan menemukan diperkirakan memperkirakan perkiraan terjadi tantangan dampak
  berdampak jawaban metode rencana berencana merencanakan direncanakan sukses kesuksesan berhasil khawatir kekhawatiran
  mengkhawatirkan sadar menyadari kesadaran resmi jadwal dijadwalkan zona es kue berbagai publik administrasi konstitusi
  oposisi kanker wabah infeksi kamar kursi sepatu celana bioskop aktor aktris rekan tetangga istirahat libur liburan
  ledakan meledak terbatas mulai dimulai memulai bicara berbicara pembicaraan kelompok grup didirikan mendirikan gugatan
  asuransi anggaran ekspor impor kartu kode tombol kendaraan pengemudi mengemudi sopir butuh membutuhkan dibutuhkan
  kebutuhan terkait seputar usai lantaran sejumlah tuturnya tutur ungkap ungkapnya imbuhnya pungkasnya menuturkan
  mengungkapkan kondisi kasus kesempatan tampak tampaknya tampil tampilan menampilkan ditampilkan nyaman praktik
  konsumen produsen produksi konsumsi kontrol standar spesial efek obyek surel pesan maupun pemirsa penggemar panitia
  pers jurnalis redaksi pidato unjuk demonstran tewas menewaskan luka-luka darurat evakuasi badai sinyal energi kimiawi
  pasal perda tertulis nantinya pasalnya soalnya respon level rute babak skor kiper gelandang laga kompetisi turnamen
  ujung *itas
