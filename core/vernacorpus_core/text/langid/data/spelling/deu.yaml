# Words that mark one country's German. word* is a prefix. The lists are model-written.
DE: >
  abitur sonnabend brötchen quark sahne aprikose* blumenkohl
AT: >
  jänner feber heuer heurig* erdäpfel* paradeiser marille* topfen* schlagobers karfiol jause* sackerl gehsteig*
  landeshauptmann* bezirkshauptmann* angelobung angelobt pensionist* greißler
CH: >
  grosse grossen grosser grösste grössten grösser strasse strassen ausserdem heisst schliesslich fussball massnahme*
  gemäss ausserhalb regelmässig* anschliessend velo velos parkieren parkiert natel billett* trottoir* allfällig* innert
  spitäler* lehrperson* grillieren
