# The words that say what a number is, in lower case. A word that ends in * matches as a prefix.
phone: >-
  tel, tél, tlf, tfn, tfno, telf, telef*, teléf*, téléph*, teleph*, telp, telepon, phone, fone, fax, faks, mobile,
  mobil, móvil, celular, cel, cell, whatsapp, viber, hotline, call, puh, puhelin*, zadzwoń, simu, sđt, đt, điện thoại,
  тел, телефон*, моб, факс, τηλ*, טלפון, هاتف, جوال, تلفن, موبایل, فون, फोन, फ़ोन, मोबाइल, दूरभाष, ফোন, মোবাইল, ስልክ,
  โทร, ໂທ, ទូរស័ព្ទ, ဖုန်း, 전화, 연락처, 휴대폰, 핸드폰, 팩스, 电话, 電話, 手机, 手機, 传真, 携帯, ☎, 📞
ip: ip, ipv4, dns, ping, host, server*, serwer*, servidor*, serveur*, сервер*, 서버, 服务器, サーバ, nameserver, ssh, http, https
version: >-
  v, ver, versi*, versão, versj*, verze, wersj*, sürüm*, build, release, firmware, kernel, phiên bản, верси*, 버전,
  版本, バージョン, เวอร์ชัน, إصدار
# Identifiers of products, publications and companies.
catalogue: isbn, issn, ean, doi, sku, upc, gtin, pmid, krs, nip, regon, cnpj, siret, siren, vat
before_amount: rp, rs, rm, ksh, kes, tsh, tzs, usd, eur, pln, chf, brl, mxn, idr, vnd, krw, cny, jpy, kr
after_amount: >-
  zł, złot*, pln, eur, euro*, usd, dolar*, dollar*, dólar*, peso, pesos, reais, kč, ft, forint*, lei, kr, krone*, kronor,
  din, dinar*, đồng, đ, vnd, rupi*, tl, lira, franc, francs, fcfa, руб*, грн, дин, динар*, лв, долар*, доллар*, евр*,
  원, 명, 元, 円, 人, บาท, ريال, دينار, تومان, रुपये, km, kg, m², ton, tons, tonnes, bytes
