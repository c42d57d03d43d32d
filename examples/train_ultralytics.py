"""Train an Ultralytics model from Inspector's loader, so that any step can be replayed.

python examples/train_ultralytics.py sample_data/run [STEPS]
"""

import sys
from itertools import islice

import torch
from ultralytics import YOLO
from ultralytics.cfg import get_cfg

import inspector
from inspector.torch import tensors

data, recipe = inspector.open_dataset(sys.argv[1]), inspector.Recipe.load(sys.argv[1])
pipeline, arguments = inspector.Pipeline(data, recipe), recipe.to_ultralytics()
loader = inspector.Loader(pipeline)

stock = YOLO(arguments["model"].replace(".pt", ".yaml")).model  # untrained: nothing is downloaded
points = {"data_kpt_shape": (data.max_keypoints, 3)} if arguments["task"] == "pose" else {}
model = type(stock)(stock.yaml, nc=len(pipeline.class_names), verbose=False, **points).train()
model.args = get_cfg(overrides=arguments)  # the loss reads its gains here
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

steps = ((e, s, b) for e in range(recipe.epochs) for s, b in enumerate(loader.epoch(e)))
for epoch, step, arrays in islice(steps, int(sys.argv[2]) if sys.argv[2:] else None):
    batch = tensors(arrays)
    loss = model(batch | {"img": batch["img"] / 255})[0].sum()
    if not loss.isfinite():  # `loader.batch(epoch, step)` gives these very arrays again
        sys.exit(f"The loss is {loss.item()}. The batch is at {loader.link(epoch, step)}")
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"epoch {epoch}, step {step}: loss {loss.item():.3f}")
