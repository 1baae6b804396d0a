"""What a step costs as a run grows, and how fast the run replays.

python benchmarks/long_run.py [WIDTH]

A model that answers at once with 1 KB is asked 10,000 and 100,000 times, WIDTH at a time. Each run
and each replay has a process of its own.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

from assay import Model, Reply, Tokens, Workflow, agent, parallel


class Instant(Model):
    name, calls = "instant", 0

    async def complete(self, request):
        self.calls += 1
        return Reply(request.prompt.ljust(1000, "."), Tokens(10, 250))


def execute(steps, width, resume=None):
    async def script():
        for start in range(0, steps, width):
            if width == 1:
                await agent(f"Step {start}")
            else:
                await parallel(lambda n=start + n: agent(f"Step {n}") for n in range(width))

    model = Instant()
    run = Workflow(script, model=model, max_agents=steps + width, resume_run_id=resume)
    start = time.perf_counter()
    run.run_sync()
    each = (time.perf_counter() - start) / steps
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    figures = f"{each * 1e6:.0f} µs a step, {1 / each:,.0f} a second, at most {peak} MB"
    print(f"{steps:,} {'replayed' if resume else 'made'}: {figures}, {model.calls:,} calls")
    print(run.run_id)


def main(width="1"):
    for steps in (1, 10_000, 100_000):  # the first sets the store up
        resume = []
        for _ in range(2):
            command = [sys.executable, __file__, str(steps), width, *resume]
            report, *resume = subprocess.check_output(command, text=True).splitlines()
            if steps > 1:
                print(report)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        execute(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ASSAY_STORE"] = f"{folder}/store.db"
            main(*sys.argv[1:])
