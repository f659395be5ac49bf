"""Drives the scheduler over random graphs, with events in random order."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from rivers.planning.scheduler import BackOff, Demand, End, Ready, Scheduler, Start

LIMITS = {"db": 2, "api": 3, "lane": 3}


@st.composite
def needs(draw):
    pools = draw(st.lists(st.sampled_from(["db", "api"]), unique=True))
    return (*((pool, draw(st.integers(1, LIMITS[pool]))) for pool in pools), ("lane", 1))


@st.composite
def graphs(draw):
    demands, outputs, stages, is_staged = [], [], {}, draw(st.booleans())
    for number in range(draw(st.integers(0, 12))):
        after = draw(st.lists(st.sampled_from(outputs), max_size=3, unique=True)) if outputs else []
        own = tuple(f"{number}.{index}" for index in range(draw(st.integers(1, 2))))
        stage = max(map(stages.get, after), default=0) + draw(st.integers(0, 2)) if is_staged else 0
        stages.update(dict.fromkeys(own, stage))
        demands.append(
            Demand(str(number), (*after,), own, draw(needs()), draw(st.integers(0, 2)), stage)
        )
        outputs += own
    return demands


class World:
    """Plays the engine, and checks each instruction against what it knows has happened."""

    def __init__(self, demands, stop_on_failure, draw):
        self.scheduler = Scheduler(demands, LIMITS, stop_on_failure=stop_on_failure)
        self.demands = {demand.key: demand for demand in demands}
        self.stop_on_failure, self.draw = stop_on_failure, draw
        self.exist, self.running, self.sleeping, self.ready = set(), [], [], []
        self.starts, self.endings, self.instances = Counter(), {}, {}
        self.is_halted = self.is_refused = False

    def obey(self):
        for instruction in self.scheduler.advance():
            key, demand = instruction.key, self.demands[instruction.key]
            if isinstance(instruction, Ready):
                self.ready.append(key)
            elif isinstance(instruction, Start):
                self.start(demand, instruction.attempt)
            elif isinstance(instruction, BackOff):
                self.sleeping.append(key)
            elif isinstance(instruction, End):
                assert key not in self.endings and key not in self.running
                self.endings[key] = instruction.ending
                if instruction.ending == "skipped":
                    assert self.endings[instruction.cause] == "failure" and not self.starts[key]
                assert instruction.ending != "canceled" or self.is_halted

    def start(self, demand, attempt):
        assert not self.is_halted and demand.key not in self.endings
        assert self.exist.issuperset(demand.after)
        assert all(d.key in self.endings for d in self.demands.values() if d.stage < demand.stage)
        self.starts[demand.key] += 1
        assert attempt == self.starts[demand.key] <= demand.retries + 1
        self.running.append(demand.key)
        for name, limit in LIMITS.items():
            assert sum(dict(self.demands[key].needs).get(name, 0) for key in self.running) <= limit

    def act(self):
        pools = [pool for pool in (self.ready, self.running, self.sleeping) if pool]
        if self.is_refused and (not pools or self.draw(st.booleans())):
            self.is_refused = False
            self.scheduler.reopen()
            return
        assert pools, "The run is stuck."
        pool = pools[self.draw(st.integers(0, len(pools) - 1))]
        key = pool.pop(self.draw(st.integers(0, len(pool) - 1)))
        luck = self.draw(st.integers(0, 39))
        if pool is self.running:
            self.finish(key, luck)
        elif pool is self.ready and luck > 32 and self.scheduler.is_waiting(key):
            self.succeed(key)
        else:
            self.scheduler.admit(key)

    def finish(self, key, luck):
        demand = self.demands[key]
        if luck == 39:
            self.is_halted = True
            self.scheduler.stopped(key)
        elif luck > 35 and len(demand.needs) > 1:
            self.starts[key] -= 1
            self.is_refused = True
            self.scheduler.refused(key, demand.needs[0][0])
        elif luck > 25:
            if luck % 2 and len(demand.outputs) > 1:
                self.exist.add(demand.outputs[0])
                self.scheduler.produced(key, demand.outputs[0])
            is_final = luck == 26 or self.starts[key] > demand.retries
            self.is_halted |= is_final and self.stop_on_failure
            self.scheduler.failed(key, retryable=luck != 26)
        elif luck > 21 and len(demand.outputs) == 1:
            parts = [
                Demand(f"{key}[{n}]", (), (), self.draw(needs()), 1, demand.stage) for n in range(3)
            ]
            self.demands |= {part.key: part for part in parts}
            self.instances[key] = {part.key for part in parts}
            self.scheduler.succeeded(key, parts)
        else:
            self.succeed(key)

    def succeed(self, key):
        whole = key.partition("[")[0]
        self.instances.get(whole, set()).discard(key)
        if not self.instances.get(whole):
            self.exist.update(self.demands[whole].outputs)
        self.scheduler.succeeded(key)


@settings(max_examples=600)
@given(graphs(), st.booleans(), st.data())
def test_no_step_starts_early_no_limit_is_passed_and_each_ends_once(demands, stop_on_failure, data):
    world = World(demands, stop_on_failure, data.draw)
    world.obey()
    while not world.scheduler.done:
        world.act()
        world.obey()
    assert world.endings.keys() == world.demands.keys()
    if "failure" not in world.endings.values() and not world.is_halted:
        assert set(world.endings.values()) <= {"success"}
