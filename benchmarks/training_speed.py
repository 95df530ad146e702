"""Fields per second in training the paper's ResNet at 128x256: tuned against plain fp32.

It uses a GPU where there is one. The fields are random, since their values do not affect the time.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, measure_python

SHAPE, BATCH = (128, 256), 11
WARMING_AND_TIMED_STEPS = {"cpu": (1, 2), "cuda": (100, 1900)}


def run(folder: Path) -> Iterator[Row]:
    plain = _row("plain")
    yield plain
    yield _row("tuned").against(plain)


def _row(form: str) -> Row:
    # A process each: the tuned form changes how the whole process allocates memory.
    process = measure_python(form, "-m", __name__, form)
    timing = json.loads(process.value)
    return Row(
        f"paper's ResNet, 128x256, one step, {form}",
        timing["step"],
        process.peak_bytes,
        note=f"{BATCH / timing['step']:,.1f} fields/s in {timing['precision']} on "
        f"{timing['device']}, after {timing['warming']:.0f} s of warm-up",
    )


def time_steps(tuned: bool) -> dict[str, float | str]:
    import torch

    from fieldsift.fitting.engine import Engine
    from fieldsift.fitting.loop import Learner, fit
    from fieldsift.fitting.pool import Batch, Pool
    from fieldsift.fitting.rebuilder import Rebuilder
    from fieldsift.fitting.recipe import Design, Recipe

    engine = Engine.choose(tuned=tuned)
    on_gpu = engine.device.type == "cuda"
    warming, timed = WARMING_AND_TIMED_STEPS[engine.device.type]
    design = Design(width=64, batch_norm=True, pad_each_layer=not tuned)
    rebuilder = Rebuilder(design, [0, 1, 2], [3, 4, 5], torch.ones(6), 1, period=SHAPE[1])
    layers = {
        "anomalies": torch.randn(2 * BATCH, 6, *SHAPE),
        "fixed": torch.randn(1, 1, *SHAPE),
        "timed": torch.empty(1, 0, *SHAPE),
        "weights": torch.ones(1, 1, *SHAPE),
    }
    pool, marks = Pool(layers, True, engine.device), []

    def draw(step: int, size: int) -> Batch:
        if step in (0, warming):
            if on_gpu:
                torch.cuda.synchronize()
            marks.append(time.perf_counter())
        batch = pool.draw(size, crop=None)
        # The pool is channels-last, which is part of the tuning.
        return batch if tuned else {name: layer.contiguous() for name, layer in batch.items()}

    recipe = Recipe(steps=warming + timed, batch_size=BATCH, learning_rate=1e-4, validations=1)
    fit([Learner(rebuilder, rebuilder.loss)], draw, recipe, engine, seed=0)
    return {
        "step": (time.perf_counter() - marks[1]) / timed,
        "warming": marks[1] - marks[0],
        "precision": "bf16" if engine.bf16 else "fp32",
        "device": torch.cuda.get_device_name() if on_gpu else "the CPU",
    }


if __name__ == "__main__":
    print(json.dumps(time_steps(tuned=sys.argv[1] == "tuned")))
