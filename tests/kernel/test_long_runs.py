import random

from assay import Workflow, agent, parallel
from assay.kernel.spilling import IN_MEMORY, SpillingDict
from assay.testing import ScriptedModel


def test_a_spilling_behaves_as_a_dict_past_its_room_in_memory():
    chance, spilling, plain = random.Random(1), SpillingDict(), {}
    for number in range(10 * IN_MEMORY):
        key = str(chance.randrange(3 * IN_MEMORY))
        if chance.random() < 0.1:
            assert spilling.pop(key) == plain.pop(key, None)
        elif held := spilling.get(key):
            held.append(number)
            plain[key].append(number)
        else:
            spilling[key], plain[key] = [number], [number]
    assert len(plain) > 2 * IN_MEMORY
    assert {key: spilling.get(key) for key in plain} == plain


def test_a_run_too_long_for_memory_replays_and_survives_an_edit():
    model = ScriptedModel(lambda request: f"{request.prompt} {len(model.requests)}")
    prompts = ["same", "same", *map(str, range(IN_MEMORY + 100))]

    def flow(prompts, **more):
        async def script():
            return await parallel(lambda each=each: agent(each) for each in prompts)

        limits = {"max_agents": 10**6, "max_items": 10**6, "concurrency": 500}
        return Workflow(script, model=model, **limits, **more)

    made = (run := flow(prompts)).run_sync()
    again = flow(prompts, resume_run_id=run.run_id)
    assert (again.run_sync(), again.usage) == (made, run.usage)
    edited = flow(["new", *prompts], resume_run_id=run.run_id).run_sync()
    assert (sorted(edited[1:]), len(model.requests)) == (sorted(made), len(prompts) + 1)
