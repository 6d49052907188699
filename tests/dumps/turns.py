"""Times one program under several tools. Usage: turns.py <tools, with | between them> <program>

Each tool has a process of its own, and those take turns on the same cores, since a host's speed differs by a third from
one second to the next. For each line of input, the program does some work and prints its time in milliseconds.
"""

import subprocess
import sys
from statistics import median

WARM_UP = 5
ROUNDS = 41


def take_turn(process: subprocess.Popen[str]) -> float:
    print(file=process.stdin, flush=True)
    # compute-sanitizer prints its heading here too.
    return next(float(line) for line in process.stdout if not line.startswith("="))


tools = ["env", *sys.argv[1].split("|")]
program = ["taskset", "-c", "2,3", *sys.argv[2:]]
processes = [subprocess.Popen(tool.split() + program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for tool in tools]
rounds = [[take_turn(process) for process in processes] for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
for index, tool in enumerate(tools):
    ratios = sorted(times[index] / times[0] for times in rounds)
    quartiles = f"{ratios[ROUNDS // 4]:.3f} to {ratios[ROUNDS * 3 // 4]:.3f}"
    print(f"{tool}: {median(times[index] for times in rounds):.2f} ms, {median(ratios):.3f}×, half of the rounds {quartiles}")
for process in processes:
    process.communicate()
sys.exit(any(process.returncode for process in processes))
