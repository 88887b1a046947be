"""The MixMatch step in PyTorch: as people usually write it, and as fast as we can make it."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks import torch_networks
from sslax.methods.augmentation import AugmentConfig
from sslax.training.config import Config

Batch = tuple[Tensor, Tensor]
"""Augmented images, the labeled ones and then each unlabeled one's views; and the labels."""


def augment(x: Tensor, config: AugmentConfig) -> Tensor:
    """Scales a batch of NCHW bytes to [-1, 1] and augments each image."""
    x, (count, _, height, width) = x / 127.5 - 1, x.shape
    if config.flip or config.pad:
        padded = functional.pad(x, [config.pad] * 4, "reflect").permute(0, 2, 3, 1)
        down, right = torch.randint(2 * config.pad + 1, (2, count, 1), device=x.device)
        rows = torch.arange(height, device=x.device) + down
        columns = torch.arange(width, device=x.device) + right
        flips = torch.rand(count, 1, device=x.device) < 0.5 * config.flip
        columns = torch.where(flips, columns.flip(1), columns)
        images = torch.arange(count, device=x.device)
        x = padded[images[:, None, None], rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)
    if config.rotate or config.zoom or config.shear or config.shift:
        angle, tall, wide, slant, down, right = 2 * torch.rand(6, count, device=x.device) - 1
        angle = math.radians(config.rotate) * angle
        tall, wide = (config.zoom * tall).exp(), (config.zoom * wide).exp()
        entries = [
            *(
                wide * angle.cos(),
                wide * angle.sin() + config.shear * slant,
                2 * config.shift * right,
            ),
            *(-tall * angle.sin(), tall * angle.cos(), 2 * config.shift * down),
        ]
        grid = functional.affine_grid(torch.stack(entries, 1).view(-1, 2, 3), x.shape, False)
        x = functional.grid_sample(x, grid, padding_mode="border", align_corners=False)
    return x + config.noise * torch.randn_like(x) if config.noise else x


class Views(torch.utils.data.Dataset):
    """Augments one image at a time, as a torchvision transform does."""

    def __init__(self, x: Tensor, y: Tensor, config: AugmentConfig, views: int) -> None:
        self.x, self.y, self.config, self.views = x, y, config, views

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: int) -> Batch:
        image = self.x[index : index + 1]
        return torch.cat([augment(image, self.config) for _ in range(self.views)]), self.y[index]


def loaded_batches(config: Config, x: Tensor, y: Tensor, device: str) -> Callable[[], Batch]:
    def stream(views: int) -> Iterator[Batch]:
        workers = {"num_workers": 6, "pin_memory": True} if device == "cuda" else {}
        data = Views(x, y, config.augment, views)
        sampler = torch.utils.data.RandomSampler(data, replacement=True, num_samples=10**9)
        return iter(
            torch.utils.data.DataLoader(data, config.method.batch_size, sampler=sampler, **workers)
        )

    labeled, unlabeled = stream(1), stream(config.method.num_augmentations)

    def batch() -> Batch:
        (images, labels), (views, _) = next(labeled), next(unlabeled)
        parts = [part.to(device, non_blocking=True).flatten(0, 1) for part in (images, views)]
        return torch.cat(parts), labels.to(device, non_blocking=True)

    return batch


def resident_batches(config: Config, x: Tensor, y: Tensor, device: str) -> Callable[[], Batch]:
    x, y, method = x.to(device), y.to(device), config.method

    def batch() -> Batch:
        labeled, unlabeled = torch.randint(len(x), (2, method.batch_size), device=device)
        views = unlabeled[:, None].expand(-1, method.num_augmentations).flatten()
        return augment(x[torch.cat([labeled, views])], config.augment), y[labeled]

    return batch


def build_step(
    config: Config, x: np.ndarray, y: np.ndarray, options: Sequence[str]
) -> tuple[Callable[[], None], int]:
    """Returns a function that takes one step, and the network's parameter count.

    With no options this is stock PyTorch: float32, eager, a DataLoader, separate passes.
    "tuned" keeps the data on the device, with channels-last and fused Adam. The others are
    "bf16", "compile", "one-pass" (grouped BatchNorm) and "graph" (one CUDA graph per step).
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tuned, graph = "tuned" in options, "graph" in options and device == "cuda"
    torch.backends.cudnn.benchmark = True
    method, classes = config.method, int(y.max()) + 1
    size, views = method.batch_size, method.num_augmentations
    layout = torch.channels_last if tuned else torch.contiguous_format
    network = torch_networks.build(config.model, x.shape[1:], classes).to(
        device, memory_format=layout
    )
    params = list(network.parameters())
    average = [param.detach().clone() for param in params]
    groups = [
        {
            "params": [p for p in params if p.ndim > 1],
            "weight_decay": config.optimizer.weight_decay,
        },
        {"params": [p for p in params if p.ndim == 1], "weight_decay": 0},
    ]
    rate = config.optimizer.learning_rate
    optimizer = torch.optim.AdamW(groups, rate, fused=tuned or None, capturable=graph)
    data = torch.from_numpy(x).permute(0, 3, 1, 2), torch.from_numpy(y).long()
    batch = (resident_batches if tuned else loaded_batches)(config, *data, device)

    def logits_of(images: Tensor, groups: int, track: bool) -> Tensor:
        with torch.autocast(device, torch.bfloat16, "bf16" in options, cache_enabled=False):
            if "one-pass" in options:
                return network(images.contiguous(memory_format=layout), groups, track).float()
            parts = [images[g::groups].contiguous(memory_format=layout) for g in range(groups)]
            passes = [network(part, 1, track and g == 0) for g, part in enumerate(parts)]
            return torch.stack(passes, 1).flatten(0, 1).float()

    def loss_of(weights: Tensor, partners: Tensor) -> Tensor:
        images, labels = batch()
        with torch.no_grad():
            probs = logits_of(images[size:], views, False).softmax(1).view(size, views, -1)
            guess = functional.normalize(probs.mean(1) ** (1 / method.temperature), p=1)
        guess = guess[:, None].expand(-1, views, -1).flatten(0, 1)
        targets = torch.cat([functional.one_hot(labels, classes).float(), guess])
        targets = targets[partners].lerp(targets, weights[:, None])
        logits = logits_of(
            images[partners].lerp(images, weights.view(-1, 1, 1, 1)), views + 1, True
        )
        loss_u = functional.mse_loss(logits[size:].softmax(1), targets[size:])
        return functional.cross_entropy(logits[:size], targets[:size]) + method.lambda_u * loss_u

    if "compile" in options:
        loss_of = torch.compile(
            loss_of, mode="reduce-overhead" if device == "cuda" and not graph else None
        )
    alpha = torch.full(((1 + views) * size,), method.alpha, device=device)
    beta = torch.distributions.Beta(alpha, alpha, validate_args=False)

    def step() -> None:
        optimizer.zero_grad()
        weights = beta.sample()
        loss_of(torch.maximum(weights, 1 - weights), torch.rand_like(alpha).argsort()).backward()
        optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(average, params, 1 - config.optimizer.ema_decay)

    return captured(step) if graph else step, sum(param.numel() for param in params)


def captured(step: Callable[[], None]) -> Callable[[], None]:
    """Records a step as one CUDA graph, after the warm-up on a side stream that capture needs."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    # The graph reads tensors that only `step` keeps alive.
    return lambda step=step: graph.replay()
