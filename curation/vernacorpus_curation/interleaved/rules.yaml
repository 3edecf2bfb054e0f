# Kanana-V's bounds on the decoded size of an image. A plan's `min_image_side` replaces the first.
min_side: 28
max_aspect_ratio: 3.0

# An image recurs if it meets one of these thresholds: a number of its site's pages, and a share of them.
recurring: [{pages: 5}, {pages: 3, share: 0.3}]
# A manual shows one sample photo in many figures. An image with a caption therefore recurs only at this threshold.
recurring_with_caption: [{pages: 5, share: 0.5}]

# An image is an advertisement if a label of its host, a directory of its path or a word of its file name is listed.
# The file name of an image with a caption is no evidence.
ad_words: [
  ad, ads, adv, advert, adverts, advertisement, advertising, adserver, adservice, adimg, adimage, adview, pagead,
  banner, banners, sponsor, sponsored, affiliate, reklama, werbung, publicidad, doubleclick, googlesyndication,
  googleadservices, amazon-adsystem, adnxs, adfit, criteo, taboola, outbrain, dable, mobon, adpnut, realclick,
]
# Or if its whole alt text or caption is one of these.
ad_labels: [
  ad, ads, advert, advertisement, sponsored, banner, 광고, 배너, 광고 배너, 배너 광고, 광고 이미지, 広告, 广告, 廣告, โฆษณา,
  quảng cáo, reklama, werbung, anzeige, publicidad, publicidade, publicité, iklan, реклама, إعلان, विज्ञापन,
]
# Or if it has a standard advertising size, and comes from another site or is a GIF.
ad_sizes: [[300, 250], [336, 280], [300, 600], [180, 150], [240, 400], [580, 400]]
