"""An invented case with several days, one depot and sites on a line."""

import emlrp

CLOCK = {"start": "2027-04-26 06:00", "hours": "06:00-18:00"}


def case(days, sites, truck=(), settings=(), **tables):
    given = {
        "depots": [{"id": "Hub", "x": 0, "y": 0}],
        "sites": [{"id": f"S{n}", "y": 0, **site} for n, site in enumerate(sites)],
        "vehicles": [{"id": "truck", "capacity": 30, "count": 1, **dict(truck)}],
        "items": [{"id": "water", "per_person_day": 1}],
        "settings": CLOCK | {"days": days} | dict(settings),
    }
    return emlrp.Instance(**given | tables)


def deliveries(result):
    return [
        (s.day, s.depot or s.site, *s.delivered.values()) for r in result.routes for s in r.stops
    ]
