"""sslax's classifiers in PyTorch, layer for layer."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sslax.models.config import MLPConfig, ModelConfig, WideResNetConfig

ACTIVATIONS = {
    "relu": nn.ReLU,
    "leaky_relu": lambda: nn.LeakyReLU(0.2),
    "softplus": nn.Softplus,
    "sigmoid": nn.Sigmoid,
}


class NormAct(nn.BatchNorm2d):
    """BatchNorm and leaky ReLU. With several groups it equals that many interleaved passes."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, eps=1e-3, momentum=1e-3)

    def forward(self, x: Tensor, groups: int, track: bool) -> Tensor:
        if groups == 1:
            running = (self.running_mean, self.running_var) if track else (None, None)
            y = functional.batch_norm(
                x, *running, self.weight, self.bias, True, self.momentum, self.eps
            )
            return functional.leaky_relu(y, 0.1)
        rows = x.permute(0, 2, 3, 1).unflatten(0, (-1, groups)).float()
        variance, mean = torch.var_mean(rows, (0, 2, 3), correction=0, keepdim=True)
        if track:
            self.running_mean.lerp_(mean[0, 0, 0, 0].detach(), self.momentum)
            self.running_var.lerp_(variance[0, 0, 0, 0].detach(), self.momentum)
        y = (rows - mean) * torch.rsqrt(variance + self.eps) * self.weight + self.bias
        return functional.leaky_relu(y, 0.1).to(x.dtype).flatten(0, 1).permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int, first: bool) -> None:
        super().__init__()
        self.first = first
        self.norm1, self.conv1 = NormAct(before), nn.Conv2d(before, after, 3, stride, 1)
        self.norm2, self.conv2 = NormAct(after), nn.Conv2d(after, after, 3, 1, 1)
        self.shortcut = nn.Conv2d(before, after, 1, stride) if before != after else nn.Identity()

    def forward(self, x: Tensor, groups: int, track: bool) -> Tensor:
        activated = self.norm1(x, groups, track)
        y = self.conv2(self.norm2(self.conv1(activated), groups, track))
        return y + self.shortcut(activated if self.first else x)


class WideResNet(nn.Module):
    def __init__(self, channels: int, widths: list[int], blocks: int, classes: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, 16, 3, padding=1)
        sizes = [16, *(width for width in widths for _ in range(blocks))]
        self.blocks = nn.ModuleList(
            Block(before, after, 2 if i and i % blocks == 0 else 1, first=i == 0)
            for i, (before, after) in enumerate(itertools.pairwise(sizes))
        )
        self.norm, self.head = NormAct(widths[-1]), nn.Linear(widths[-1], classes)

    def forward(self, x: Tensor, groups: int = 1, track: bool = False) -> Tensor:
        x = self.stem(x)
        for block in self.blocks:
            x = block(x, groups, track)
        return self.head(self.norm(x, groups, track).mean((2, 3)))


class MLP(nn.Sequential):
    def __init__(self, *sizes: int, activation: str = "relu") -> None:
        pairs = [
            (nn.Linear(*pair), ACTIVATIONS[activation]()) for pair in itertools.pairwise(sizes)
        ]
        super().__init__(nn.Flatten(), *list(itertools.chain(*pairs))[:-1])

    def forward(self, x: Tensor, groups: int = 1, track: bool = False) -> Tensor:
        return super().forward(x)


def build(config: ModelConfig, shape: tuple[int, ...], classes: int) -> nn.Module:
    if isinstance(config, MLPConfig):
        return MLP(math.prod(shape), *config.widths, classes, activation=config.activation)
    if isinstance(config, WideResNetConfig):
        ours = config.build(shape, classes, "float32")
        return WideResNet(shape[-1], list(ours.widths), ours.blocks, classes)
    raise ValueError("the PyTorch rivals have only the MLP and the Wide ResNet")
