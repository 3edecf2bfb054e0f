"""The timezone of a country's typical reader."""

from babel.core import get_global

from vernacorpus_core.plan.proxies import split_city_name

# CLDR lists a country's zones, but not how many people live in each.
_MOST_POPULOUS = {
    "AQ": "Antarctica/McMurdo",
    "AR": "America/Argentina/Buenos_Aires",
    "AU": "Australia/Sydney",
    "BR": "America/Sao_Paulo",
    "CA": "America/Toronto",
    "CD": "Africa/Kinshasa",
    "CL": "America/Santiago",
    "CN": "Asia/Shanghai",
    "CY": "Asia/Nicosia",
    "DE": "Europe/Berlin",
    "EC": "America/Guayaquil",
    "ES": "Europe/Madrid",
    "FM": "Pacific/Chuuk",
    "GL": "America/Nuuk",
    "ID": "Asia/Jakarta",
    "KI": "Pacific/Tarawa",
    "KZ": "Asia/Almaty",
    "MH": "Pacific/Majuro",
    "MN": "Asia/Ulaanbaatar",
    "MX": "America/Mexico_City",
    "MY": "Asia/Kuala_Lumpur",
    "NZ": "Pacific/Auckland",
    "PF": "Pacific/Tahiti",
    "PG": "Pacific/Port_Moresby",
    "PS": "Asia/Hebron",
    "PT": "Europe/Lisbon",
    "RU": "Europe/Moscow",
    "UA": "Europe/Kyiv",
    "UM": "Pacific/Wake",
    "US": "America/New_York",
    "UZ": "Asia/Tashkent",
}


def get_timezone(country: str | None, city: str | None = None) -> str:
    """Return the zone that is named after the city, else the country's most populous one."""
    zones: list[str] = list(get_global("territory_zones").get(country or "", ["UTC"]))
    city_zones = (zone for zone in zones if city and split_city_name(zone.rpartition("/")[2]) == split_city_name(city))
    return next(city_zones, None) or _MOST_POPULOUS.get(country or "", zones[0])


def parse_timezone(raw_value: str) -> str:
    """Parse an IANA timezone name in any letter case. Raises ValueError."""
    zones = (*get_global("zone_territories"), *get_global("zone_aliases"))
    if zone := {zone.lower(): zone for zone in zones}.get(raw_value.lower().replace(" ", "_")):
        return str(get_global("zone_aliases").get(zone, zone))
    raise ValueError(f"'{raw_value}' is not a timezone. Use an IANA name, such as Europe/Warsaw.")
