"""Models with scenarios: proofs on any program solver, and a decomposition for real sizes."""
