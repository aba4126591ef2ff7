"""Tiny invented weeks, and their optima by trying every plan. Nothing here imports emlrp.

Places lie on a line, and every duration is whole hours. So a departure on the half hour stands for
every other between the same two hours. There is one item, in whole units.
"""

import heapq
from functools import cache
from itertools import product

import numpy as np

DAY = 4 * 60  # working minutes


def tiny_week(seed):
    """Return the tables of a week with two sites. Some have a hub, with a vehicle of its own."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def some(chance, **cells):
        return {name: pick(*values) for name, values in cells.items() if rng.random() < chance}

    hub = seed % 3 == 2
    days = pick(2, 2, 3)
    depots = [{"id": "Port", "x": 0, "y": 0} | some(0.15, load_time=[60], open_cost=[30])]
    depots += [{"id": "Post", "x": pick(60, 120), "y": 0, "open_cost": pick(0, 50)}] * hub
    sites = [
        {"id": name, "x": x, "y": 0, "people": pick(1, 1, 2)}
        | some(0.15, service_time=[60], earliest=["07:00"], latest=["08:00", "09:00"])
        for name, x in zip("AB", (pick(60, 120, 180, 300), pick(-60, -120, -180, 240, 180)))
    ]
    sites[0] |= some(0.6 * hub, vehicles=["mule"])
    vehicles = [
        {"id": name, "depot": depot["id"], "count": 1, "capacity": pick(1, 2, 3), "speed": 60}
        | some(0.3, fixed_cost=[20, 200], trips=[1])
        | some(0.15, overnight=[False], shift=[180], duty=[180], first_day=[2], ends=["anywhere"])
        for name, depot in zip(("truck", "mule"), depots)
    ]
    vehicles[0] |= some(0.2 * (not hub), count=[2])
    daily = rng.random() < 0.7
    demand = [
        {"site": site, "item": "food", "quantity": pick(1, 2, 3), "day": pick(1, days)}
        for site in "AB"
        if not daily or rng.random() < 0.2
    ]
    stock = [
        {"depot": "Port", "item": "food", "quantity": pick(1, 2, 3), "day": day}
        for day in (1, pick(1, 2, days))
    ]
    return {
        "depots": depots,
        "sites": sites,
        "vehicles": vehicles,
        "items": [{"id": "food", "per_person_day": int(daily), "ahead": pick(0, 0, 1, 2)}],
        "demand": demand,
        "stock": stock,
        "settings": {"start": "2027-04-26 06:00", "hours": "06:00-10:00", "days": days}
        | some(0.2, split_deliveries=[False], min_share=[0.4], shortage=["weight"]),
    }


def optimum(week):
    """Return the least (fill below min_share, shortage, unfairness, cost) of any plan."""
    plans = {(): 0.0}
    for vehicle in week["vehicles"]:
        own = _work_of(week, vehicle)
        for _ in range(vehicle["count"]):
            joined = {}
            for (one, cost), (other, more) in product(plans.items(), own.items()):
                if _may_extend(week, both := tuple(sorted(one + other))):
                    joined[both] = min(joined.get(both, np.inf), cost + more)
            plans = joined
    figures = (_figures(week, stops, cost) for stops, cost in plans.items())
    return min(tuple(np.round(each, 9).tolist()) for each in figures if each)


def _minute(clock):
    return (int(clock[:2]) - 6) * 60


def _may_extend(week, stops):
    """Rule out stops that no plan includes. Each is (day of loading, depot, day, place, units)."""
    loaded = sum(units for _, depot, _, _, units in stops if depot == "Port")
    visits = [(day, place) for _, _, day, place, _ in stops if place in "AB"]
    splits = week["settings"].get("split_deliveries", True)
    stock = sum(row["quantity"] for row in week["stock"])
    onward = sum(units for _, depot, _, _, units in stops if depot == "Post")
    item, days = week["items"][0], week["settings"]["days"]
    for site in week["sites"]:
        daily = site["people"] * item["per_person_day"]
        once = sum(row["quantity"] for row in week["demand"] if row["site"] == site["id"])
        by_day = [0] * days
        for _, _, day, place, units in stops:
            by_day[day] += units * (place == site["id"])
        if max(by_day) > once + daily * (1 + item["ahead"]) or sum(by_day) > once + daily * days:
            return False
    early = sum(row["quantity"] for row in week["stock"] if row["day"] == 1)
    first = [(depot, units) for day, depot, _, _, units in stops if day == 0]
    if sum(units for _, units in first) > early or any(depot == "Post" for depot, _ in first):
        return False
    return max(loaded, onward) <= stock and (splits or len(set(visits)) == len(visits))


def _work_of(week, vehicle):
    """Return the least cost of each collection of stops that one vehicle can make."""
    days, home = week["settings"]["days"], vehicle["depot"]
    places = {row["id"]: row for row in week["depots"] + week["sites"]}
    shift, duty = vehicle.get("shift", DAY), vehicle.get("duty", DAY)
    load_time, fixed = places[home].get("load_time", 0), vehicle.get("fixed_cost", 0)
    allowed = [
        p for p in places if p != home and places[p].get("vehicles", "") in ("", vehicle["id"])
    ]

    def after(day, now, limit, minutes):
        """Return (day, minute, limit) after some work, or None if the vehicle cannot do it."""
        while now + minutes > limit:
            if day + 1 == days or not vehicle.get("overnight", True):
                return None
            day, now, limit, minutes = day + 1, 0, min(shift, duty), minutes - (limit - now)
        return day, now + minutes, limit

    @cache
    def onward(clock, at, room):
        """Return every (stops, km, clock, is home) with which a trip can go on from a place."""
        found, km = set(), abs(places[at]["x"] - places[home]["x"])
        if room < vehicle["capacity"]:
            if back := after(*clock, km):
                found.add(((), km, back, True))
            if vehicle.get("ends") == "anywhere":
                found.add(((), 0, clock, False))
        for place in allowed if room else ():
            row, km = places[place], abs(places[at]["x"] - places[place]["x"])
            if not (arrival := after(*clock, km)):
                continue
            day, now, limit = arrival
            opens = _minute(row.get("earliest", "06:00"))
            if opens > limit:
                continue
            now = max(now, opens)
            leaves = after(day, now, limit, row.get("service_time", 0))
            if not leaves or now > _minute(row.get("latest", "10:00")):
                continue
            for units in range(1, room + 1):
                for stops, more, *end in onward(leaves, place, room - units):
                    found.add((((day, place, units), *stops), km + more, *end))
        return found

    @cache
    def extended(made, day, stops):
        more = [*made, *((day, home, *stop) for stop in stops)]
        return _may_extend(week, more) and _merged(more)

    # A state is the stops so far, the clock, and the trips of its day.
    first = vehicle.get("first_day", 1) - 1
    best, seen, queue = {(): 0.0}, {}, [(0.0, (), (first - 1, DAY, 0), 0)]
    while queue:
        cost, *state = heapq.heappop(queue)
        made, (today, now, limit), trips = state
        trips *= "trips" in vehicle
        if now >= seen.get((made, today, limit, trips), np.inf):
            continue
        seen[made, today, limit, trips] = now
        for day, loading in product(range(max(today, first), days), range(0, DAY, 30)):
            same = day == today
            if same and (loading < now or trips == vehicle.get("trips")):
                continue
            until = limit if same else min(shift, loading + duty)
            if loading + load_time >= until:
                continue
            for stops, km, clock, is_home in onward(
                (day, loading + load_time, until), home, vehicle["capacity"]
            ):
                if not (more := extended(made, day, stops)):
                    continue
                total = cost + km + fixed * (clock[0] - day + (not same))
                best[more] = min(best.get(more, np.inf), total)
                if is_home:
                    count = (trips * same + 1) * (clock[0] == day)
                    heapq.heappush(queue, (total, more, clock, count))
    return best


def _merged(stops):
    units = {}
    for *stop, more in stops:
        units[*stop] = units.get(tuple(stop), 0) + more
    return tuple(sorted((*stop, total) for stop, total in units.items()))


def _loss(fill):
    return np.interp(fill, [0, 0.1, 0.25, 0.5, 1], [1, 0.5, 0.3125, 0.15625, 0])


def _figures(week, stops, cost):
    """Return the goals of a plan, or None if it breaks a rule of stock or need."""
    settings, item = week["settings"], week["items"][0]
    days = settings["days"]
    for depot, today in product(("Port", "Post"), range(days)):
        had = sum(r["quantity"] for r in week["stock"] if depot == "Port" and r["day"] <= today + 1)
        had += sum(units for _, _, day, place, units in stops if place == depot and day < today)
        if sum(units for day, at, _, _, units in stops if at == depot and day <= today) > had:
            return None
    used = {name for _, depot, _, place, _ in stops for name in (depot, place)}
    cost += sum(depot.get("open_cost", 0) for depot in week["depots"] if depot["id"] in used)
    daily, waiting, brought, met, met_daily = np.zeros((5, 2, days))
    for k, site in enumerate(week["sites"]):
        daily[k] = site["people"] * item["per_person_day"]
        for row in week["demand"]:
            waiting[k, row["day"] - 1] += row["quantity"] * (row["site"] == site["id"])
        for _, _, day, place, units in stops:
            brought[k, day] += units * (place == site["id"])
        held = waits = 0
        for day in range(days):
            held, waits = held + brought[k, day], waits + waiting[k, day]
            met_daily[k, day] = min(held, daily[k, day])
            met[k, day] = min(held, daily[k, day] + waits)
            held, waits = held - met[k, day], waits - met[k, day] + met_daily[k, day]
            if held > (daily + waiting)[k, day + 1 : day + 1 + item["ahead"]].sum():
                return None
    need, got = (daily + waiting).cumsum(axis=1), met.cumsum(axis=1)
    loss = _loss(got / np.maximum(need, 1))
    if daily.any():
        loss = (loss + _loss(met_daily / daily)) / 2
    shortage = (loss * need / np.maximum(need.sum(axis=0), 1)).sum() / days
    if settings.get("shortage") == "weight":
        shortage = (need - got)[:, -1].sum()
    fill, stock = got[:, -1] / need[:, -1], sum(row["quantity"] for row in week["stock"])
    share = min(settings.get("min_share", 0), stock / need[:, -1].sum())
    reached = fill[[_in_reach(week, site) for site in week["sites"]]]
    return np.maximum(share - fill, 0).sum(), shortage, 1 - reached.min(initial=1), cost


def _in_reach(week, site):
    """Whether a direct trip fits a vehicle's working time, which fair shares ask."""
    days, depots = week["settings"]["days"], {depot["id"]: depot for depot in week["depots"]}
    for vehicle in week["vehicles"]:
        home, first = depots[vehicle["depot"]], vehicle.get("first_day", 1) - 1
        km, shift = abs(site["x"] - home["x"]), vehicle.get("shift", DAY)
        out = home.get("load_time", 0) + km
        rest = site.get("service_time", 0) + km * (vehicle.get("ends") != "anywhere")
        minutes = min(shift, vehicle.get("duty", DAY))
        minutes *= days - first if vehicle.get("overnight", True) else 1
        arrival = max(first * DAY + out, _minute(site.get("earliest", "06:00")))
        if (
            site.get("vehicles", "") in ("", vehicle["id"])
            and out + rest <= minutes
            and arrival <= (days - 1) * DAY + _minute(site.get("latest", "10:00"))
            and arrival + rest <= (days - 1) * DAY + shift
        ):
            return True
    return False
