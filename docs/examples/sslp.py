"""SIPLIB's stochastic server location, as one program for each scenario.

python docs/examples/sslp.py FOLDER [SOLVER]
"""

import re
import sys
from pathlib import Path

import numpy as np

import emlrp

OVERFLOW_COST = 1000


def scenario(path):
    """Open servers now. Then give each client who is present one server, or pay for overflow."""
    found = re.findall(r"param (\w+)[^=]*=([^;]*);", path.read_text())
    data = {name: np.array(cells.split(), float) for name, cells in found}
    servers, clients = int(data["NumServers"][0]), int(data["NumClients"][0])
    revenue, demand = (
        data[name].reshape(clients, -1)[:, 1:].ravel() for name in ("Revenue", "Demand")
    )
    client, server = np.divmod(np.arange(clients * servers), servers)

    builder = emlrp.Builder()
    is_open = builder.variables("open", servers)
    serves = builder.variables("serves", clients * servers)
    overflow = builder.variables("overflow", servers, upper=demand.sum(), whole=False)
    builder.equal("present", serves.group(client, clients), data["ClientPresent"][1::2])
    load = (serves * demand).group(server, servers)
    builder.at_most("capacity", load - overflow, is_open * data["Capacity"][0])
    cost = is_open.sum(data["FixedCost"][1::2]) + overflow.sum(OVERFLOW_COST)
    return builder.build(cost - serves.sum(revenue))


def model(folder):
    programs = {path.stem: scenario(path) for path in sorted(Path(folder).glob("Scenario[0-9]*"))}
    return emlrp.TwoStage(programs, first_stage=["open"])


if __name__ == "__main__":
    result = model(sys.argv[1]).solve(*sys.argv[2:])
    print(
        result.status, result.objective, "servers", np.flatnonzero(result.first_stage["open"]) + 1
    )
