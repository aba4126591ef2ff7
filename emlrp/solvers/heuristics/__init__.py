"""A genetic algorithm and a particle swarm for any function over a box, and for any program."""
