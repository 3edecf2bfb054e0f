"""Maps the top-level domain (TLD) of a URL to a country."""

from vernacorpus_core.text.urls import get_host

# Internationalised country-code TLDs, without their xn-- prefix.
_INTERNATIONALISED_TLDS = {
    "AE": "mgbaam7a8h", "AM": "y9a3aq", "BD": "54b7fta0cc", "BG": "90ae", "BH": "mgbcpq6gpa1a", "BY": "90ais",
    "CN": "fiqs8s fiqz9s", "DZ": "lgbbat1ad8j", "EG": "wgbh1c", "GE": "node", "GR": "qxam", "HK": "j6w193g",
    "IL": "4dbrk0ce", "IQ": "mgbtx2b", "IR": "mgba3a4f16a mgba3a4fra", "JO": "mgbayh7gpa", "KR": "3e0b707e",
    "IN": "2scrj9c 3hcrj9c 45br5cyl h2breg3eve h2brj9c8c mgbgu82a rvc1e0am3e h2brj9c mgbbh1a mgbbh1a71e fpcrj9c3d "
    "gecrj9c s9brj9c 45brj9c xkc2dl3a5ee0h",
    "KZ": "80ao21a", "LA": "q7ce6a", "LK": "fzc2c9e2c xkc2al3hye2a", "MA": "mgbc0a9azcg", "MK": "d1alf", "MN": "l1acc",
    "MO": "mix891f mix082f", "MR": "mgbah1a3hjkrd", "MY": "mgbx4cd0ab", "OM": "mgb9awbf", "PK": "mgbai9azgqp6j",
    "PS": "ygbi2ammx", "QA": "wgbl6a", "RS": "90a3ac", "RU": "p1ai", "SA": "mgberp4a5d4ar", "SD": "mgbpl2fh",
    "SG": "yfro4i67o clchc0ea0b2g2a9gcd", "SY": "ogbpf8fl", "TH": "o3cw4h", "TN": "pgbs0dh", "TW": "kpry57d kprw13d",
    "UA": "j1amh", "YE": "mgb2ddes",
}  # fmt: skip
_COUNTRY_BY_TLD = {f"xn--{tld}": country for country, tlds in _INTERNATIONALISED_TLDS.items() for tld in tlds.split()}
_COUNTRY_BY_TLD |= {"uk": "GB", "gov": "US", "mil": "US"}
_NON_COUNTRY_TLDS = frozenset(("ac", "eu", "su"))
# These TLDs are sold worldwide. They indicate a country only with a local second level, as in com.co or gov.la.
_GENERIC_TLDS = frozenset("ad ai as bz cc cd co dj fm gg io la ly me ms nu sc sh sr tk to tv ws".split())
_LOCAL_SECOND_LEVELS = frozenset("ac co com edu go gob gouv gov mil net nom org".split())


def get_tld_country(url: str) -> str | None:
    """Return the ISO 3166 code of the country that the TLD of `url` indicates."""
    name, _, tld = get_host(url).rstrip(".").rpartition(".")
    if tld in _NON_COUNTRY_TLDS or (tld in _GENERIC_TLDS and name.rpartition(".")[2] not in _LOCAL_SECOND_LEVELS):
        return None
    return _COUNTRY_BY_TLD.get(tld) or (tld.upper() if len(tld) == 2 and tld.isalpha() else None)
