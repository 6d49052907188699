"""A model through cuDNN, cuBLAS and cuFFT for `cargo gpucheck sanitize`. It prints its loss.

With `turns`, it times a step for each line from turns.py.
"""

import sys
import time

import torch
from torch import nn

STEPS = 40

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
encoder = nn.TransformerEncoderLayer(96, 3, 250, dropout=0.0, batch_first=True)
model = nn.Sequential(nn.Conv2d(3, 21, 5), nn.GELU(), nn.Flatten(2), nn.Linear(28 * 28, 96), encoder).cuda()
images = torch.randn(50, 3, 32, 32, device="cuda")
optimizer = torch.optim.AdamW(model.parameters())


def step() -> float:
    optimizer.zero_grad()
    loss = (torch.fft.rfft(model(images)).abs() - 1).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


if sys.argv[1:] == ["turns"]:
    for _ in sys.stdin:
        step()
        start = time.perf_counter()
        step()
        print((time.perf_counter() - start) * 1e3, flush=True)
else:
    print(f"last loss {[step() for _ in range(STEPS)][-1]}")
