def solve_sifted(solver, program, run, start):
    return solver.solve_program(program, run, start)
