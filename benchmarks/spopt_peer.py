"""Maximal covering by spopt, for benchmarks/families.py. It runs where spopt is installed.

python benchmarks/spopt_peer.py DATA.npz
"""

import json
import sys
import time

import numpy as np
import pulp
from scipy.spatial.distance import cdist
from spopt.locate import MCLP

data = np.load(sys.argv[1])
began = time.perf_counter()
minutes = cdist(data["sites"], data["depots"])
model = MCLP.from_cost_matrix(minutes, data["people"], float(data["within"]), int(data["count"]))
model.solve(pulp.PULP_CBC_CMD(msg=False), results=False)
print(json.dumps([model.problem.objective.value(), time.perf_counter() - began]))
