"""One rank of a job that knows nothing of gpuvet's tracer, for scripts/benchmark-profile.py.

usage: profiled_job.py FOLDER

It trains one phase for each FOLDER/phase-N.json, until FOLDER/stop-N appears or its `seconds` have
passed, and leaves the times of its steps in FOLDER/times-N-RANK.json. It ends by itself, since
killing an MPS client can wedge the card.
"""

import contextlib
import functools
import itertools
import json
import os
import sys
import time
import traceback
from datetime import timedelta
from pathlib import Path

FOLDER = Path(sys.argv[1])
RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
LONGEST_WAIT_S, LONGEST_PHASE_S = 600, 30
WARM_UP_STEPS = 3
SIDE, TOKENS, WIDTH, LAYERS = 224, 512, 512, 4

if os.environ.get("FRAMEWORK") == "jax":
    import jax
else:
    import torch
    import torch._dynamo  # the first optimizer would, while the card waits
    import torchvision
    from torch.nn.parallel import DistributedDataParallel

    DEVICE = torch.device("cuda", 0)


def publish(name, value):
    (partial := FOLDER / f"{name}.partial").write_text(json.dumps(value))
    partial.rename(FOLDER / name)


class Clock:
    """Times a phase's steps, and tells all ranks the same last one without a collective."""

    def __init__(self, number, phase):
        self.number, self.times, self.last = number, [], None
        self.seconds = phase.get("seconds", LONGEST_PHASE_S)

    def goes_on(self):
        self.times.append(time.time())
        steps, last_file = len(self.times) - WARM_UP_STEPS, FOLDER / f"last-{self.number}"
        if steps == 1 and RANK == 0:
            publish(f"ready-{self.number}", True)
        if self.last is None and RANK == 0 and steps > 1:
            is_late = self.times[-1] - self.times[WARM_UP_STEPS] > self.seconds
            if is_late or (FOLDER / f"stop-{self.number}").exists():
                publish(last_file.name, steps + (2 if RANKS > 1 else 0))
        if self.last is None and last_file.exists():
            self.last = json.loads(last_file.read_text())
        return self.last is None or steps < self.last


def bare_model(name):
    torch.manual_seed(0)
    if name == "resnet":
        return torchvision.models.resnet50().to(DEVICE, memory_format=torch.channels_last)
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, batch_first=True)
    return torch.nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False).to(DEVICE)


@functools.cache
def training(name, shards):
    model = bare_model(name)
    if shards:
        from torch.distributed.fsdp import FullyShardedDataParallel, wrap

        layers = wrap.ModuleWrapPolicy([torch.nn.TransformerEncoderLayer])
        model = FullyShardedDataParallel(model, auto_wrap_policy=layers, device_id=DEVICE)
    elif RANKS > 1:
        model = DistributedDataParallel(model)
    return model, torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)


@functools.cache
def inputs(name, samples):
    if name == "resnet":
        images = torch.randn(samples, 3, SIDE, SIDE, device=DEVICE)
        return images.contiguous(memory_format=torch.channels_last)
    return torch.randn(samples, TOKENS, WIDTH, device=DEVICE)


def torch_step(model, optimizer, batch):
    optimizer.zero_grad()
    with torch.autocast(DEVICE.type, torch.bfloat16, cache_enabled=False):
        loss = model(batch).float().square().mean()
    loss.backward()
    optimizer.step()
    return loss


def batches(model, phase):
    name, sizes = phase["model"], phase["batches"]
    if "plan" not in phase:
        return contextlib.nullcontext(itertools.repeat(inputs(name, sizes[RANK])))
    import gpuvet.torch as gv

    loader = torch.utils.data.DataLoader(
        range(1000 * sum(sizes)), sum(sizes), collate_fn=lambda share: inputs(name, len(share))
    )
    return contextlib.closing(gv.balance(model, loader, phase["plan"]))


def with_loop(phase, clock):
    model, optimizer = training(phase["model"], phase.get("shards", False))
    sleeps = phase.get("sleep_ms", [0] * RANKS)
    with batches(model, phase) as loader:
        for step, batch in enumerate(loader):
            if pause := sleeps[(RANK + step * phase.get("takes_turns", 0)) % RANKS]:
                time.sleep(pause / 1000)
            torch_step(model, optimizer, batch).item()
            if not clock.goes_on():
                break


def with_profiler(phase, clock):
    names, has_stacks = phase.get("activities", ["CUDA"]), phase.get("stacks", False)
    kinds = [getattr(torch.profiler.ProfilerActivity, name) for name in names]
    with torch.profiler.profile(activities=kinds, with_stack=has_stacks) as profiler:
        with_loop(phase, clock)
    if "trace" in phase:
        profiler.export_chrome_trace(phase["trace"])


def with_graph(phase, clock):
    model, batch = bare_model(phase["model"]), inputs(phase["model"], phase["batches"][0])
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(WARM_UP_STEPS):
            torch_step(model, optimizer, batch).item()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = torch_step(model, optimizer, batch)
    while clock.goes_on():
        graph.replay()
        loss.item()


def with_trainer(phase, clock):
    import transformers

    class Stop(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_training_stop = not clock.goes_on()

    shape = {"n_embd": WIDTH, "n_layer": LAYERS, "n_head": 8, "vocab_size": 1000}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape))
    tokens = torch.randint(1000, (TOKENS,))
    options = transformers.TrainingArguments(
        str(FOLDER / "trainer"),
        per_device_train_batch_size=phase["batches"][0],
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    data = [{"input_ids": tokens, "labels": tokens}] * 100000
    transformers.Trainer(model, options, train_dataset=data, callbacks=[Stop()]).train()


def with_jax(_phase, clock):
    def loss_of(weights, x):
        for each in weights:
            x = jax.nn.gelu(x @ each)
        return (x * x).mean()

    @jax.jit
    def step(weights, x):
        loss, gradients = jax.value_and_grad(loss_of)(weights, x)
        return [w - 1e-3 * g for w, g in zip(weights, gradients, strict=True)], loss

    x = jax.random.normal(jax.random.key(0), (8192, 4096))
    weights = [x[:4096] / (64 + layer) for layer in range(8)]
    while clock.goes_on():
        weights, loss = step(weights, x)
        float(loss)


def phases():
    for number in itertools.count():
        path, deadline = FOLDER / f"phase-{number}.json", time.monotonic() + LONGEST_WAIT_S
        while not path.exists() and FOLDER.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        if not path.exists() or not (phase := json.loads(path.read_text())):
            return
        yield number, phase


def main():
    ways = {way.__name__: way for way in (with_profiler, with_graph, with_trainer, with_jax)}
    for number, phase in phases():
        # The card is touched only now, so that several jobs can import PyTorch at once.
        if number == 0 and RANKS > 1:
            torch.cuda.set_device(DEVICE)
            store, patience = f"file://{FOLDER}/store", timedelta(seconds=40)
            torch.distributed.init_process_group("nccl", store, patience, RANKS, RANK)
        clock = Clock(number, phase)
        try:
            ways.get(f"with_{phase.get('way')}", with_loop)(phase, clock)
            reply = {"times": clock.times[WARM_UP_STEPS:]}
        except Exception:
            reply = {"error": traceback.format_exc()}
        publish(f"times-{number}-{RANK}.json", reply)
    if RANKS > 1 and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
