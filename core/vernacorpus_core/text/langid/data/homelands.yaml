# Languages that are widely written in several countries, so that the language alone points to none of them.
# Any other is taken to be written mostly in the country that CLDR gives as its likeliest.
widespread: >
  ara aym ben eng ewe fra ful kon kur lin nld por pus que sme sot spa ssw swa tir tsn
