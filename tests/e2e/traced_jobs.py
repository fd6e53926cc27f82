"""What the GPUs of a job with a known bottleneck do. Times are in ms."""

import gzip
import json
import random
from dataclasses import dataclass, field, replace
from typing import NamedTuple

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
ALL_GATHER = "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
OPTIMIZER = "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor>"
COMPUTE_STREAM, NCCL_STREAM, GATHER_STREAM = 7, 20, 24
THREADS = 1 << 20


class Event(NamedTuple):
    name: str
    start: float
    end: float
    stream: int = COMPUTE_STREAM
    threads: int = THREADS
    group: tuple = ()


@dataclass
class Job:
    """A sound rank computes for about 60 ms a step. The dictionaries are by rank."""

    ranks: int = 2
    steps: int = 6
    layers: int = 6
    slowness: dict = field(default_factory=dict)
    work: dict = field(default_factory=dict)
    stall: dict = field(default_factory=dict)  # before each step
    extra: dict = field(default_factory=dict)  # a kernel that only this rank runs
    takes_turns: str = ""  # "work" or "stall", of one rank in each step
    transfer: float = 2.0  # of each layer's gradients
    launch_gap: float = 0.005
    slow_launches: dict = field(default_factory=dict)  # a longer gap
    copy: float = 0.1  # of the batch to the GPU
    scale: float = 1.0  # of all compute
    micro_batches: int = 1
    optimizer: str = OPTIMIZER
    logs_every: int = 0
    varies_shapes: bool = False
    gathers: bool = False  # each layer's weights, as FSDP does
    tensor_parallel: int = 1
    meets_on_host: bool = False
    jitter: float = 0.02
    seed: int = 0

    def but(self, **changes):
        return replace(self, **changes)


class Timeline:
    def __init__(self, job):
        self.job, self.chance = job, random.Random(job.seed)
        self.everyone = tuple(range(job.ranks))
        self.events = [[] for _ in self.everyone]
        self.free = {s: [0.0] * job.ranks for s in (COMPUTE_STREAM, NCCL_STREAM, GATHER_STREAM)}
        self.clock = self.free[COMPUTE_STREAM]
        self.work, self.shape, self.ends = job.work, 0, []
        for step in range(job.steps):
            self.run_step(step)
            self.ends.append(max(self.clock))

    @property
    def step_ms(self):
        return (self.ends[-1] - self.ends[0]) / (len(self.ends) - 1)

    def noise(self):
        return 1 + self.job.jitter * self.chance.uniform(-1, 1)

    def add(self, rank, name, length, threads=THREADS):
        start = self.clock[rank] + self.job.slow_launches.get(rank, self.job.launch_gap)
        self.clock[rank] = start + length
        self.events[rank].append(Event(name, start, start + length, threads=threads))

    def compute(self, name, length, persistent=False, scales=True):
        """A persistent kernel launches as many threads for any batch."""
        for rank in self.everyone:
            work = self.work.get(rank, 1) if scales else 1
            time = length * self.job.scale * work * self.job.slowness.get(rank, 1) * self.noise()
            self.add(rank, name, time, 16896 if persistent else int(THREADS * work) // 128 * 128)

    def collective(self, name, length, group, stream):
        starts = {rank: max(self.clock[rank], self.free[stream][rank]) for rank in group}
        end = max(starts.values()) + length * self.noise()
        for rank in group if len(group) > 1 else ():
            self.free[stream][rank] = end + self.job.jitter * self.chance.random()
            if not self.job.meets_on_host:
                event = Event(name, starts[rank], self.free[stream][rank], stream, 1024, group)
                self.events[rank].append(event)

    def wait_for(self, stream):
        self.clock[:] = map(max, self.clock, self.free[stream])

    def layer(self, kind, length):
        job = self.job
        if job.gathers:
            self.collective(ALL_GATHER, job.transfer / 8, self.everyone, GATHER_STREAM)
            self.wait_for(GATHER_STREAM)
        self.compute(f"gemm_{kind}_{self.shape}", 0.7 * length, persistent=True)
        self.compute(f"norm_{kind}", 0.1 * length)
        self.compute("elementwise", 0.2 * length)
        for first in range(0, job.ranks, job.tensor_parallel):
            group = self.everyone[first : first + job.tensor_parallel]
            self.collective(ALL_REDUCE, 0.1, group, GATHER_STREAM)
        self.wait_for(GATHER_STREAM)

    def run_step(self, step):
        job, late = self.job, step * 5 % self.job.ranks
        stall = {late: 30} if job.takes_turns == "stall" else {}
        self.work = {late: 1.6} if job.takes_turns == "work" else job.work
        self.shape = self.chance.randrange(8) if job.varies_shapes else 0
        for rank in self.everyone:
            self.clock[rank] += stall.get(rank, 0) + job.stall.get(rank, 0)
            self.add(rank, "Memcpy HtoD (Pinned -> Device)", job.copy)
            if rank in job.extra:
                self.add(rank, "validation", job.extra[rank])
        for part in range(job.micro_batches):
            self.compute("embedding", 0.5)
            for _ in range(job.layers):
                self.layer("forward", 19 / job.layers)
            self.compute("loss", 0.5)
            for _ in range(job.layers):
                self.layer("backward", 38 / job.layers)
                for first in range(job.tensor_parallel if part + 1 == job.micro_batches else 0):
                    group = self.everyone[first :: job.tensor_parallel]
                    self.collective(ALL_REDUCE, job.transfer, group, NCCL_STREAM)
        self.wait_for(NCCL_STREAM)
        for _ in range(4):
            self.compute(job.optimizer, 0.5, scales=False)
        if job.logs_every and step % job.logs_every == 0:
            self.compute("metrics", 0.02, scales=False)


def as_json(event, device, offset, names_groups):
    arguments = {"device": device, "stream": event.stream}
    if not event.name.startswith("Memcpy"):
        arguments |= {"grid": [event.threads // 128, 1, 1], "block": [128, 1, 1]}
    if event.group and names_groups:
        arguments |= {"Process Group Name": "0", "Process Group Ranks": str(list(event.group))}
    return {
        "ph": "X",
        "cat": "gpu_memcpy" if event.name.startswith("Memcpy") else "kernel",
        "name": event.name,
        "pid": device,
        "tid": event.stream,
        "ts": round(1000 * (event.start + offset) + 7e12, 3),
        "dur": round(1000 * (event.end - event.start), 3),
        "args": arguments,
    }


def as_trace(events_by_device, rank=None, ranks=None, card="Test", offset=0, names_groups=True):
    """As torch.profiler writes it."""
    trace = {"deviceProperties": [{"id": d, "name": card, "numSms": 80} for d in events_by_device]}
    if rank is not None:
        trace["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": ranks}
    events = [
        as_json(event, device, offset, names_groups)
        for device, events in events_by_device.items()
        for event in events
    ]
    return trace | {"traceEvents": events}


def save(job, folder, cards=None, offsets=None, names_groups=True):
    """One file for each rank. Returns the timeline."""
    timeline = Timeline(job)
    for rank, events in enumerate(timeline.events):
        card, offset = (cards or {}).get(rank, "Test"), (offsets or {}).get(rank, 0)
        trace = as_trace({rank % 8: events}, rank, job.ranks, card, offset, names_groups)
        (folder / f"rank-{rank}.json.gz").write_bytes(gzip.compress(json.dumps(trace).encode(), 1))
    return timeline
