# Spellings that mark one country's English. word* is a prefix. The lists are model-written.
US: >
  color colors colored favorite favorites favor honor honored behavior behaviors neighbor neighbors neighborhood* flavor
  flavors humor harbor rumor rumors center centers centered theater theaters fiber liter liters defense offense traveled
  traveling traveler* canceled labeled modeling jewelry gray catalog pajamas aluminum mom moms skeptic* analyze analyzed
  pediatric* maneuver* enrollment fulfill
GB: >
  colour colours coloured favourite* favour honour honoured behaviour* neighbour* flavour* humour harbour rumour* centre
  centres centred theatre theatres fibre litre litres defence offence offences licence travelled travelling traveller*
  cancelled labelled modelling jewellery programme programmes pyjamas aluminium mum mums sceptic* analyse analysed
  paediatric* manoeuvr* organisation* organised recognise* realise* apologise* criticised tyre tyres
# These countries share British spelling, so their own words keep a text from being assigned to GB.
AU: >
  arvo ute utes tradie* bushfire* bushwalk* esky doona superannuation firies ambos bogan*
CA: >
  loonie* toonie* tuque* toque washroom* parkade* eavestrough* snowbirds poutine
IN: >
  lakh lakhs crore crores prepone* tehsil* panchayat* taluk* challan* chargesheet* bandh dharna godown*
